"""Reports what each test finds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ...wire import Finding
from ..cases import Cases
from ..ending import conclude
from .basics import id_of
from .reports import Tally, attach_finding

if TYPE_CHECKING:
    from ...messages import Job
    from .basics import HookWrapper


class Reporter:
    """For a test that has its process to itself."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._tally = Tally()

    def begin(self, item: pytest.Item) -> None:
        """Called before the test's first try."""

    def conclude(self, finding: Finding) -> None:
        conclude(self.job, finding)

    def end(self) -> None:
        """Called after its last."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> HookWrapper:
        self._tally = Tally()
        self.begin(item)
        result = yield
        if not result.excinfo:  # otherwise the test stopped pytest, and has no verdict
            self.conclude(self._tally.finding())
        self.end()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> HookWrapper:
        result = yield
        report = result.get_result()
        if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
            attach_finding(report, call.excinfo.value)
        self._tally.made(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._tally.logged(report)


class CaseReporter(Reporter):
    """For tests that share a process. pytest prints their failures only at the end, so each log gets its own here."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.cases = Cases(job)
        self._failures: list[str] = []

    def begin(self, item: pytest.Item) -> None:
        self._failures = []
        self.cases.start(id_of(self.job, item), self.output_for(item))

    def output_for(self, item: pytest.Item) -> str | None:
        return None

    def conclude(self, finding: Finding) -> None:
        self.cases.conclude(finding)

    def end(self) -> None:
        self.cases.end("".join(self._failures))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        if report.longreprtext:
            self._failures.append(f"{report.capstdout}{report.capstderr}{report.longreprtext}\n")
