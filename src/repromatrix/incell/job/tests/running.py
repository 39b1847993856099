"""Reports what each test finds."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING

import pytest

from ...wire import Finding, Outcome
from ..cases import Cases
from ..ending import conclude
from ..samples.values import RecordedProperties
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

    def end(self, item: pytest.Item) -> None:
        """Called after its last."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> HookWrapper:
        self._tally = Tally()
        self.begin(item)
        item.user_properties = RecordedProperties(self.job, item.user_properties)
        result = yield
        if not result.excinfo:
            self.conclude(self._tally.finding())
        elif isinstance(result.excinfo[1], (pytest.exit.Exception, KeyboardInterrupt)):
            self.conclude(_finding_for_stop(result.excinfo[1]))
        self.end(item)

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
        self._ids: dict[pytest.Item, str] = {}
        self._streams = sys.stdout, sys.stderr

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Work out the ids now, since a fixture that outlasts its test may patch os.path."""
        self._ids = {item: id_of(self.job, item) for item in session.items}

    def begin(self, item: pytest.Item) -> None:
        self._failures = []
        self._streams = sys.stdout, sys.stderr
        test = self._ids.get(item) or id_of(self.job, item)
        self.cases.start(test, self.output_for(item))

    def output_for(self, item: pytest.Item) -> str | None:
        return None

    def conclude(self, finding: Finding) -> None:
        self.cases.conclude(finding)

    def end(self, item: pytest.Item) -> None:
        # As pytest's capture would, so that a stream that this test replaced does not fail the next.
        sys.stdout, sys.stderr = self._streams
        with contextlib.suppress(OSError, ValueError, AttributeError):  # it is closed, or a stand-in
            sys.stdout.flush()
        self.cases.end("".join(self._failures))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        if report.longrepr:  # its text is slow to make, even when empty
            self._failures.append(f"{report.capstdout}{report.capstderr}{report.longreprtext}\n")


def _finding_for_stop(error: BaseException) -> Finding:
    reason = str(error) or type(error).__name__
    return {"outcome": Outcome.CRASH, "message": f"it stopped pytest: {reason}"}
