"""Lists a file's tests, or picks the ones that a job is to run."""

from __future__ import annotations

import inspect
import os
import sys
from typing import TYPE_CHECKING, Any

import pytest

from ...channel import EventKind, emit
from ...wire import DEFAULT_NAMING, CollectedTest, Collection, JobKind, Naming
from ..ending import conclude
from ..named_tests import named_tests
from .basics import id_of, needs_of, path_of
from .reports import import_finding, skip_finding
from .session import has_gate

if TYPE_CHECKING:
    from ...messages import Job
    from .basics import HookWrapper

ASYNC_MARKS = ("asyncio", "anyio", "trio", "tornado")  # the plugins that run async tests put these on them


class ImportFailures:
    """Turns what a conftest or a test file raised as it was imported into the job's finding."""

    def __init__(self, job: Job) -> None:
        self._job = job

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> HookWrapper:
        result = yield
        if result.excinfo:
            conclude(self._job, import_finding(result.excinfo[1]))

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            conclude(self._job, import_finding(call.excinfo.value))


class Lister:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._modules: list[Any] = []
        self._collected: list[pytest.Item] = []
        self._deselected = 0
        self._collected_cleanly = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> HookWrapper:
        result = yield
        report = result.get_result()
        if not report.passed:
            self._collected_cleanly = False
        elif isinstance(collector, pytest.Module) and path_of(collector) in self._job["paths"]:
            self._modules.append(collector)
        if report.skipped:
            conclude(self._job, skip_finding(report))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected += len(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """List the tests here, when every hook has had its say on them."""
        tests = [describe(self._job, item) for item in session.items]
        runs = self._can_run_at_once(tests)
        collection: Collection = {
            "tests": tests,
            "deselected": self._deselected,
            "declined": [] if tests else self._declined(session.config),
            "has_gate": has_gate(session.config),
            "runs": runs,
        }
        emit(self._job, {"kind": EventKind.COLLECTED, "collection": collection})
        # With no test to run later, only this session can show how one that imported the file ends.
        if runs or not (tests or self._job["is_script"]):
            return
        if self._collected_cleanly:  # otherwise pytest has yet to print why
            sys.stdout.flush()
            os._exit(0)
        session.items = []

    def _can_run_at_once(self, tests: list[CollectedTest]) -> bool:
        """Whether the file's only test may run here. A process of its own would have done the same things so far."""
        if not self._job["run_only_test"] or len(tests) != 1:
            return False
        return self._collected_cleanly and not tests[0]["needs"]

    def _declined(self, config: pytest.Config) -> list[str]:
        if self._collected:
            return [item.nodeid.partition("::")[2] for item in self._collected]
        functions = [*DEFAULT_NAMING["functions"], *config.getini("python_functions")]
        naming: Naming = {**DEFAULT_NAMING, "functions": functions}
        declined: list[str] = []
        for module in self._modules:
            if path_of(module).endswith(".py"):
                declined += named_tests(vars(module.obj), naming, in_any_class=True)
        return list(dict.fromkeys(declined))


def describe(job: Job, item: pytest.Item) -> CollectedTest:
    return {"id": id_of(job, item), "needs": needs_of(item), "is_callable": _is_callable(item)}


def _is_callable(item: Any) -> bool:
    if not isinstance(item, pytest.Function):
        return True
    fixtures = item._fixtureinfo
    for argument in fixtures.argnames:
        if argument != "request" and not fixtures.name2fixturedefs.get(argument):
            return False
    is_unittest = type(item).__name__ == "TestCaseFunction"  # which may have an event loop of its own
    if inspect.iscoroutinefunction(item.function) and not is_unittest:
        return any(mark.name in ASYNC_MARKS for mark in item.iter_markers())
    return True


class Selector:
    def __init__(self, job: Job) -> None:
        self._job = job

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> HookWrapper:
        yield
        listed = set(self._job["tests"])
        wants_listed = self._job["kind"] != JobKind.SESSION
        items[:] = [item for item in items if (id_of(self._job, item) in listed) == wants_listed]
        emit(self._job, {"kind": EventKind.SELECTED, "count": len(items)})
