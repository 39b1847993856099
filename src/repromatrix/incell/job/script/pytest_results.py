"""The plugins for a session of pytest that a script starts. They change nothing that the script asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from ...channel import EventKind, emit
from ...wire import Outcome
from ..ending import conclude, overrule
from ..tests.basics import Basics, needs_of
from ..tests.reports import import_finding
from ..tests.running import CaseReporter

if TYPE_CHECKING:
    from ...messages import Job
    from ..tests.basics import HookWrapper


def plugins_for_script(job: Job) -> list[object]:
    return [Basics(job), _HandedOver(job), _GateWatcher(job)]


class _HandedOver(CaseReporter):
    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, args: list[str]) -> None:
        args[:0] = self.job["pytest_args"]

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:  # the script may ignore pytest's exit status
            overrule(self.job, import_finding(call.excinfo.value))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        emit(self.job, {"kind": EventKind.SELECTED, "count": len(session.items)})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> HookWrapper:
        # Only the host can judge needs, so such a test is left for a job of its own.
        if needs_of(item) and not self.job["ranks"]:
            item.add_marker(pytest.mark.skip(reason="repromatrix runs it later, if its needs are met"))
            yield
        else:
            yield from super().pytest_runtest_protocol(item)


class _GateWatcher:
    """Notices a gate that fails beside a failed test, where the exit status would not show it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._failed_tests = 0

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> HookWrapper:
        yield
        self._failed_tests = session.testsfailed

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> HookWrapper:
        yield
        counts_a_further_failure = session.testsfailed > self._failed_tests > 0
        if counts_a_further_failure or session.exitstatus not in (exitstatus, pytest.ExitCode.OK):
            conclude(self._job, {"outcome": Outcome.FAIL, "message": "a plugin or a hook failed pytest's session"})
