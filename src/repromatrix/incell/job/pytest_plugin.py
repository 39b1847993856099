"""The pytest plugin: gives tests `needs` and `device`, and turns their reports into verdicts."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any, Callable

import pytest

from ..channel import Message, emit
from . import exceptions as failures


class Plugin:
    def __init__(self, job: Message, before_user_code: Callable[[], None] | None = None) -> None:
        self.job = job
        self._before_user_code = before_user_code
        self._pid = os.getpid()
        self._deselected = 0
        self._uncollected = False
        self._findings: list[Message] = []
        self._passed_phases: set[str] = set()

    def repro_id(self, item: pytest.Item) -> str:
        _, separator, case = item.nodeid.partition("::")
        path = str(getattr(item, "path", None) or item.fspath)  # `path` came with pytest 7
        return os.path.relpath(path, self.job["root"]) + separator + case

    def report(self, verdict: Message) -> None:
        if os.getpid() == self._pid:  # not from a fork that a test let run on
            emit(self.job, "finding", **verdict)

    @pytest.fixture
    def device(self) -> str:
        return "cuda" if self.job["gpus"] else "cpu"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        if self._before_user_code:
            self._before_user_code()
        outcome = yield
        if outcome.excinfo:
            self.report(failures.judge(_root_cause(outcome.excinfo[1])))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        if self.job["kind"] != "xdist" and hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist = 0, "no"  # whatever the project's addopts say
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "needs(*conditions, packages=()): what the observed stack must have")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._uncollected |= not report.passed
        if report.skipped and self.job["kind"] == "collect":
            self.report({"outcome": "skip", "message": _skip_reason(report)})

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo and self.job["kind"] != "xdist":
            self.report(failures.judge(_root_cause(call.excinfo.value)))

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        if self.job["kind"] == "collect":
            tests = [{"id": self.repro_id(item), "needs": _needs(item)} for item in items]
            # A file's only test runs at once, as a process of its own would have done the same things so far.
            runs = self.job["run_only_test"] and len(tests) == 1 and not (tests[0]["needs"] or self._uncollected)
            emit(self.job, "collection", tests=tests, deselected=self._deselected, runs=runs)
            items[:] = items if runs else []
        else:
            wanted = set(self.job["tests"])
            items[:] = [item for item in items if self.repro_id(item) in wanted]
            emit(self.job, "selected", count=len(items))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
            report.repromatrix_finding = _judge(call.excinfo.value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        finding = getattr(report, "repromatrix_finding", None)
        is_subtest = hasattr(report, "context")
        if report.failed:
            self._findings.append(finding or {"outcome": "fail", "message": _last_line(report)})
        elif report.skipped and hasattr(report, "wasxfail"):
            self._findings.append(_expected_failure(report, finding))
        elif report.skipped and not is_subtest:
            self._findings.append({"outcome": "skip", "message": _skip_reason(report)})
        elif report.passed and not is_subtest:
            self._passed_phases.add(report.when or "")

    def pytest_runtest_logfinish(self) -> None:
        if self._findings:
            self.report(min(self._findings, key=_gravity))
        elif self._passed_phases == {"setup", "call", "teardown"}:
            self.report({"outcome": "pass", "message": ""})
        else:
            self.report({"outcome": "error", "message": "pytest did not call the test; see its options"})
        self._findings, self._passed_phases = [], set()


def _gravity(finding: Message) -> tuple[bool, bool]:
    return finding["outcome"] == "skip", "xfail" in finding


def _judge(error: BaseException) -> Message:
    if isinstance(error, pytest.FixtureLookupError):
        return {"outcome": "error", "message": f"pytest has no fixture named {error.argname!r}"}
    finding = failures.judge(error)
    if "async def functions are not natively supported" in finding["message"]:
        finding["outcome"] = "error"
    return finding


def _expected_failure(report: pytest.TestReport, finding: Message | None) -> Message:
    if report.wasxfail.startswith("[NOTRUN]"):
        return {"outcome": "skip", "message": f"xfail, never run:{report.wasxfail[8:]}"}
    if finding and finding["outcome"] != "fail":
        return finding
    return {"outcome": "fail", "message": finding["message"] if finding else report.wasxfail, "xfail": True}


def _root_cause(error: BaseException) -> BaseException:
    """pytest wraps what a test file or a conftest raised while it was imported."""
    while type(error).__name__ in ("CollectError", "ConftestImportFailure") and (error.__cause__ or error.__context__):
        error = error.__cause__ or error.__context__ or error
    return error


def _needs(item: pytest.Item) -> list[str]:
    needs = []
    for mark in item.iter_markers("needs"):
        packages = mark.kwargs.get("packages", ())
        needs += [str(condition) for condition in mark.args]
        needs += [f"packages.{name}" for name in ([packages] if isinstance(packages, str) else packages)]
        needs += [f"{name}={value}" for name, value in mark.kwargs.items() if name != "packages"]
    return needs


def _skip_reason(report: pytest.TestReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return reason[len("Skipped: ") :] if reason.startswith("Skipped: ") else reason


def _last_line(report: pytest.TestReport) -> str:
    return (report.longreprtext.strip().splitlines() or ["failed"])[-1]
