"""Does one job, in a fork of the zygote or in a new interpreter.

A new interpreter pays for every import here, so the probe and pytest are imported only by the jobs that use them.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
import tempfile
from typing import TYPE_CHECKING, NoReturn

from ..channel import EventKind, emit, read_job
from ..evidence.copies import observed_copies
from ..system.inspection import enable_stack_dumps
from ..system.pipes import print_in_utf_8
from ..wire import JobKind, Observation
from .ending import report_ending_at_exit
from .footprint import report_footprint
from .script.main import run_script

if TYPE_CHECKING:
    from ..messages import Job
    from ..zygote.preload import Preloaded


def main(job_file: str) -> NoReturn:
    run_job(read_job(job_file), preloaded=None)


def run_job(job: Job, preloaded: Preloaded | None) -> NoReturn:
    emit(job, {"kind": EventKind.PYTHON_BEGAN, "pid": os.getpid()})
    tempfile.tempdir = None  # a fork would keep the zygote's, and not read its own TMPDIR
    print_in_utf_8()
    enable_stack_dumps()
    report_ending_at_exit(job)
    if job["kind"] != JobKind.PROBE:
        report_footprint(job, preloaded.packages if preloaded else ())
    if preloaded:
        preloaded.watch(functools.partial(_abandon_fork, job))

    if job["kind"] == JobKind.PROBE:
        _run_probe(job)
    elif job["ranks"]:
        from .script.torchrun import launch

        launch(job)
    elif job["kind"] == JobKind.SCRIPT:
        run_script(job, preloaded)
    else:
        sys.path.extend(job["spare_pytest"])
        from .tests.main import run_pytest

        run_pytest(job, preloaded)


def _abandon_fork(job: Job, reason: str) -> NoReturn:
    emit(job, {"kind": EventKind.FORK_ABANDONED, "reason": reason})
    os._exit(0)


def _run_probe(job: Job) -> NoReturn:
    gc.disable()  # imports make no garbage worth the collector's passes
    from ..probe.main import observe

    # Import torch first, so that no library that the probe loads counts as coming before it.
    with contextlib.suppress(Exception):  # `observe` meets the same exception, and explains it
        import torch  # noqa: F401

    observation: Observation = {
        "stack": observe(job["gpus"], job["vendor"]),
        "prefixes": [sys.prefix, sys.base_prefix],
        "copies": observed_copies(job["checked_packages"], job["mirror"]),
    }
    emit(job, {"kind": EventKind.OBSERVED, "observation": observation})
    os._exit(0)
