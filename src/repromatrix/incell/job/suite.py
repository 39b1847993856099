"""The plugin that runs a whole suite in one process, as plain pytest does.

Each folder, file and class that pytest collects is a case, as each test is. So the host learns which of them crashed
or hung, and can start a new process without it.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

from ..channel import EventKind, emit
from ..wire import Collection, Finding, Outcome
from .ending import conclude
from .tests.basics import id_of
from .tests.collection import describe
from .tests.reports import import_finding, skip_finding
from .tests.running import CaseReporter
from .tests.session import has_gate

if TYPE_CHECKING:
    from ..messages import Job
    from .tests.basics import HookWrapper


class SuiteReporter(CaseReporter):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._deselected = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> HookWrapper:
        result = yield
        if result.excinfo:
            conclude(self.job, import_finding(result.excinfo[1]))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> HookWrapper:
        if isinstance(collector, pytest.Session) or self.cases.any_is_open():
            yield
            return
        self.cases.start(id_of(self.job, collector))
        result = yield
        if result.excinfo:  # such as sys.exit() in a file, which ends pytest
            self.cases.conclude(import_finding(result.excinfo[1]))
            self.cases.end()
            return
        report = result.get_result()
        self.cases.conclude(_finding_for(report))
        self.cases.end(report.longreprtext if report.failed else "")

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """List the tests here, when every hook has had its say on them."""
        tests = [describe(self.job, item) for item in session.items]
        # Only the host can judge needs. It then starts another process, with the tests that are to run.
        has_unjudged_needs = not self.job["tests"] and any(test["needs"] for test in tests)
        only_lists = self.job["lists_only"] or has_unjudged_needs or self.cases.must_stop
        collection: Collection = {
            "tests": tests,
            "deselected": self._deselected,
            "declined": [],
            "has_gate": has_gate(session.config),
            "runs": not only_lists,
        }
        emit(self.job, {"kind": EventKind.COLLECTED, "collection": collection})
        if not collection["runs"]:
            os._exit(0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> HookWrapper:
        """Keep pytest's dots out of the tests' logs."""
        result = yield
        category, _letter, _word = result.get_result()
        result.force_result((category, "", ""))

    def end(self, item: pytest.Item) -> None:
        super().end(item)
        if self.cases.must_stop:
            item.session.shouldfail = "-x"
        if self.cases.gpu_is_broken:
            os._exit(0)  # the host starts a new process for the other tests


class LeavesOutBroken:
    """Keeps pytest from collecting again what has ended an earlier process."""

    def __init__(self, job: Job) -> None:
        self._job = job

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        if isinstance(collector, pytest.Session) or id_of(self._job, collector) not in self._job["broken"]:
            return None
        from _pytest.reports import CollectReport  # exported only since pytest 7

        return CollectReport(collector.nodeid, "passed", longrepr=None, result=[])


def _finding_for(report: Any) -> Finding:
    if report.passed:
        return {"outcome": Outcome.PASS, "message": ""}
    if report.skipped:
        return skip_finding(report)
    call = getattr(report, "call", None)
    if call and call.excinfo:
        return import_finding(call.excinfo.value)
    return {"outcome": Outcome.ERROR, "message": "pytest could not collect it"}
