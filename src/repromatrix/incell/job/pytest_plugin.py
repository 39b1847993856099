"""The pytest plugin: gives tests `needs` and `device`, picks the job's tests, and reports what they find."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, Callable

import pytest

from ..channel import EventKind, emit
from ..wire import CollectedTest, Collection, Finding, JobKind
from .pytest_reports import Tally, attach_finding, import_finding, skip_finding

if TYPE_CHECKING:
    from ..messages import Job

    # The older style of wrapper, which every pytest that a cell may have understands.
    HookWrapper = Generator[None, Any, None]


class Plugin:
    def __init__(self, job: Job, before_user_code: Callable[[], None] | None = None) -> None:
        self.job = job
        self._before_user_code = before_user_code
        self._pid = os.getpid()
        self._deselected = 0
        self._collected_cleanly = True
        self._tally = Tally()

    def repro_id(self, item: pytest.Item) -> str:
        _, separator, test_name = item.nodeid.partition("::")
        path = getattr(item, "path", None) or item.fspath  # `path` came with pytest 7
        return os.path.relpath(str(path), self.job["root"]) + separator + test_name

    def conclude(self, finding: Finding) -> None:
        if os.getpid() == self._pid:  # not in a fork that a test let run on
            emit(self.job, {"kind": EventKind.CONCLUDED, "finding": finding})

    @pytest.fixture
    def device(self) -> str:
        return "cuda" if self.job["gpus"] else "cpu"

    # Starting.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> HookWrapper:
        if self._before_user_code:
            self._before_user_code()
        result = yield
        if result.excinfo:
            _, error, _ = result.excinfo
            self.conclude(import_finding(error))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> HookWrapper:
        if self.job["kind"] != JobKind.XDIST and hasattr(config.option, "numprocesses"):
            # Turn xdist off, whatever the project's addopts say.
            config.option.numprocesses = 0
            config.option.dist = "no"
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "needs(*conditions, packages=()): what the observed stack must have")

    # Collecting.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> HookWrapper:
        result = yield
        report = result.get_result()
        if not report.passed:
            self._collected_cleanly = False
        if report.skipped and self.job["kind"] == JobKind.COLLECT:
            self.conclude(skip_finding(report))

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo and self.job["kind"] != JobKind.XDIST:
            self.conclude(import_finding(call.excinfo.value))

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> HookWrapper:
        yield
        if self.job["kind"] == JobKind.COLLECT:
            self._list_tests(items)
        else:
            self._select_tests(items)

    def _list_tests(self, items: list[pytest.Item]) -> None:
        tests: list[CollectedTest] = [{"id": self.repro_id(item), "needs": _needs(item)} for item in items]
        runs = self._can_run_at_once(tests)
        collection: Collection = {"tests": tests, "deselected": self._deselected, "runs": runs}
        emit(self.job, {"kind": EventKind.COLLECTED, "collection": collection})
        if not runs:
            items.clear()

    def _can_run_at_once(self, tests: list[CollectedTest]) -> bool:
        """Whether the file's only test may run here. A process of its own would have done the same things so far."""
        if not self.job["run_only_test"] or len(tests) != 1:
            return False
        return self._collected_cleanly and not tests[0]["needs"]

    def _select_tests(self, items: list[pytest.Item]) -> None:
        wanted = set(self.job["tests"])
        items[:] = [item for item in items if self.repro_id(item) in wanted]
        emit(self.job, {"kind": EventKind.SELECTED, "count": len(items)})

    # Running.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> HookWrapper:
        result = yield
        report = result.get_result()
        if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
            attach_finding(report, call.excinfo.value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._tally.add(report)

    def pytest_runtest_logfinish(self) -> None:
        self.conclude(self._tally.finding())
        self._tally = Tally()


def _needs(item: pytest.Item) -> list[str]:
    """Return the conditions of all a test's `needs` marks."""
    conditions = []
    for mark in item.iter_markers("needs"):
        keywords = dict(mark.kwargs)
        packages = keywords.pop("packages", [])
        if isinstance(packages, str):
            packages = [packages]
        conditions += [str(condition) for condition in mark.args]
        conditions += [f"packages.{name}" for name in packages]
        conditions += [f"{name}={value}" for name, value in keywords.items()]
    return conditions
