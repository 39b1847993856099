"""How a session of pytest ends, apart from its tests: a coverage gate, a status set by a hook, an error at the end."""

from __future__ import annotations

import inspect
from types import CodeType
from typing import TYPE_CHECKING

import pytest

from ...channel import EventKind, emit
from ...wire import Finding, Outcome
from ...zygote.origins import is_library
from ..ending import is_the_repro
from ..exceptions import finding_for

if TYPE_CHECKING:
    from ...messages import Job
    from .basics import HookWrapper

_GOOD_STATUSES = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_CLOSING_HOOKS = (
    "pytest_runtestloop",
    "pytest_sessionfinish",
    "pytest_terminal_summary",
    "pytest_unconfigure",
    "pytest_cmdline_main",
)
_WAYS_TO_SET_THE_STATUS = {"exitstatus", "testsfailed", "exit"}
# rerunfailures can fail a session only for a flaky test, which fails the run anyway.
_NOT_GATES = ("_pytest.", "xdist.", "pytest_rerunfailures", __name__.partition(".")[0])


class SessionJudge:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._was_cut_short = False

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> HookWrapper:
        result = yield
        if result.excinfo:  # a file could not be collected, or a test stopped pytest; each has its own result
            self._was_cut_short = True
        # Failed tests have their own results too. Without them, a bad exit status can only be the session's.
        session.testsfailed = 0

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.raised(excinfo.value)

    def returned(self, status: int) -> None:
        if status not in _GOOD_STATUSES and not self._was_cut_short:
            message = f"pytest's session ended with exit status {status}, which no failed test explains"
            report_session_failure(self._job, {"outcome": Outcome.FAIL, "message": message, "is_gate": True})

    def raised(self, error: BaseException) -> None:
        report_session_failure(self._job, {"outcome": Outcome.FAIL, "message": finding_for(error)["message"]})


def report_session_failure(job: Job, finding: Finding) -> None:
    if is_the_repro():
        emit(job, {"kind": EventKind.SESSION_FAILED, "finding": finding})


def has_gate(config: pytest.Config) -> bool:
    """Whether something other than pytest itself may fail the session, by what it sees of all the tests together."""
    if config.getoption("max_warnings", None) is not None:
        return True
    for name in _CLOSING_HOOKS:
        for implementation in getattr(config.hook, name).get_hookimpls():
            function = inspect.unwrap(implementation.function)
            if not function.__module__.startswith(_NOT_GATES) and _may_set_the_status(function.__code__):
                return True
    return False


def _may_set_the_status(hook: CodeType) -> bool:
    """Many installed plugins only print or tidy up in these hooks, and each gate costs a further run of the suite."""
    return not is_library(hook.co_filename) or not _WAYS_TO_SET_THE_STATUS.isdisjoint(hook.co_names)
