"""Runs each of a file's tests in a fork of the process that collected them, so that the file is collected once.

Each fork goes on as if it were a session with that one test: through its fixtures, the session's end, and the exit.
"""

from __future__ import annotations

import gc
import os
import random
import signal
import sys
import warnings
from typing import TYPE_CHECKING

import pytest

from ...channel import EventKind, ask, emit
from ...supervisor.keeper import see_out
from ...system import processes
from ..ending import become_the_repro
from .basics import id_of
from .forkable import why_unforkable

if TYPE_CHECKING:
    from ...messages import Job


class Forker:
    def __init__(self, job: Job) -> None:
        self._job = job
        # Both are kept, or each fork would copy every test's page to count down its references.
        self._collected: list[pytest.Item] = []
        self._tests: dict[str, list[pytest.Item]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Return only in a fork, where pytest's own loop then runs the one test that is left."""
        if session.testsfailed:  # the file could not be collected this time
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about forking with threads, which is what is being checked
            reason = why_unforkable()
        if reason:
            emit(self._job, {"kind": EventKind.UNFORKABLE, "reason": reason})
            os._exit(0)

        self._collected = session.items
        for item in session.items:
            self._tests.setdefault(id_of(self._job, item), []).append(item)
        _stop_listing_every_test(session.config)
        session.items = self._fork_for_each()

    def _fork_for_each(self) -> list[pytest.Item]:
        job = self._job
        keeper = os.getpid()
        random_state = random.getstate()
        sys.stdout.flush()
        sys.stderr.flush()
        gc.collect()  # frees the tests that are other jobs'
        gc.freeze()  # or each fork's collector would touch, and so copy, every page
        processes.adopt_orphans()
        usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        ask(job, {"kind": EventKind.FORKING})

        for test, items in self._tests.items():
            child = os.fork()
            if not child:
                os.setpgid(0, 0)
                become_the_repro()
                random.setstate(random_state)  # a fork reseeds it, which would undo the file's own `random.seed`
                signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
                emit(
                    job,
                    {
                        "kind": EventKind.CASE_STARTED,
                        "pid": os.getpid(),
                        "test": test,
                        "output": None,
                        "forked_by": keeper,
                    },
                )
                return items
            code, peak_memory = see_out(child, job["supervisor"])
            is_as_before = ask(
                job, {"kind": EventKind.CASE_EXITED, "pid": child, "code": code, "peak_memory": peak_memory}
            )
            may_have_wedged_gpu = bool(job["gpus"]) and code < 0  # the host must look before the next test
            if not is_as_before or may_have_wedged_gpu:
                break
        os._exit(0)


def _stop_listing_every_test(config: pytest.Config) -> None:
    """pytest's cache would write out every collected id at the end of each fork's session."""
    plugin = config.pluginmanager.get_plugin("nfplugin")
    if plugin:
        config.pluginmanager.unregister(plugin)
