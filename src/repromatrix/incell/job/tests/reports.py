"""From pytest's reports on one test to one finding. A pass needs every report to pass."""

from __future__ import annotations

import pytest

from ...wire import Finding, Outcome
from ..exceptions import finding_for, gravest

_PHASES = {"setup", "call", "teardown"}
_FINDING_ATTRIBUTE = "repromatrix_finding"
_IMPORT_WRAPPERS = ("CollectError", "ConftestImportFailure")  # pytest does not export these classes
# What pytest puts before a reason.
_SKIPPED = "Skipped: "
_NOT_RUN = "[NOTRUN]"


class Tally:
    """The reports on one test: its set-up, its call, its subtests and its teardown."""

    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._passed_phases: set[str] = set()
        self._tries = 0
        self._first_failure: Finding | None = None

    def made(self, report: pytest.TestReport) -> None:
        """Count a report as pytest makes it. A plugin that reruns tests may never log it."""
        if report.when == "setup":
            self._tries += 1
        if report.failed and self._first_failure is None:
            self._first_failure = _failure(report)

    def logged(self, report: pytest.TestReport) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed:
            self._findings.append(_failure(report))
        elif report.skipped and hasattr(report, "wasxfail"):
            self._findings.append(_expected_failure(report))
        elif report.skipped and not is_subtest:
            self._findings.append(skip_finding(report))
        elif report.passed and not is_subtest:
            self._passed_phases.add(report.when or "")

    def finding(self) -> Finding:
        if self._findings:
            return gravest(self._findings)
        if self._passed_phases != _PHASES:
            return {"outcome": Outcome.ERROR, "message": "pytest did not call the test; see its options"}
        if self._tries > 1 and self._first_failure:
            return {"outcome": Outcome.FLAKY, "message": self._first_failure["message"]}
        return {"outcome": Outcome.PASS, "message": ""}


def attach_finding(report: pytest.TestReport, error: BaseException) -> None:
    """Judge a test's exception, which the report will not keep, and put the finding on the report."""
    finding = _finding_for_test(error)
    # Plain text only: under xdist the report goes through execnet, which cannot serialise an enum.
    attached = {**finding, "outcome": finding["outcome"].value}
    setattr(report, _FINDING_ATTRIBUTE, attached)


def _attached_finding(report: pytest.TestReport) -> Finding | None:
    attached: Finding | None = getattr(report, _FINDING_ATTRIBUTE, None)
    if attached is None:
        return None
    return {**attached, "outcome": Outcome(attached["outcome"])}


def _finding_for_test(error: BaseException) -> Finding:
    if isinstance(error, pytest.FixtureLookupError):
        return {"outcome": Outcome.ERROR, "message": f"pytest has no fixture named {error.argname!r}"}
    finding = finding_for(error)
    if "async def functions are not natively supported" in finding["message"]:  # pytest's words
        finding["outcome"] = Outcome.ERROR
    return finding


def _failure(report: pytest.TestReport) -> Finding:
    attached = _attached_finding(report)
    if attached is not None:
        return attached
    lines = report.longreprtext.strip().splitlines()
    message = lines[-1] if lines else "failed"
    return {"outcome": Outcome.FAIL, "message": message}


def _expected_failure(report: pytest.TestReport) -> Finding:
    reason: str = report.wasxfail
    if reason.startswith(_NOT_RUN):
        return {"outcome": Outcome.SKIP, "message": f"xfail, never run:{reason[len(_NOT_RUN) :]}"}
    attached = _attached_finding(report)
    if attached is None:
        return {"outcome": Outcome.FAIL, "message": reason, "xfail": True}
    if attached["outcome"] == Outcome.FAIL:
        attached["xfail"] = True
    return attached


def skip_finding(report: pytest.TestReport | pytest.CollectReport) -> Finding:
    if isinstance(report.longrepr, tuple):
        _file, _line, reason = report.longrepr
    else:
        reason = str(report.longrepr)
    if reason.startswith(_SKIPPED):
        reason = reason[len(_SKIPPED) :]
    return {"outcome": Outcome.SKIP, "message": reason}


def import_finding(error: BaseException) -> Finding:
    """Judge what a test file or a conftest raised while it was imported, without pytest's wrapping."""
    while type(error).__name__ in _IMPORT_WRAPPERS:
        cause = error.__cause__ or error.__context__
        if not cause:
            break
        error = cause
    return finding_for(error)
