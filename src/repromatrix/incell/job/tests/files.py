"""Which files pytest collects. Its configuration and hooks decide; we only listen, or narrow it to a job's files."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

from ...channel import EventKind, emit
from ...wire import FoundFile, Listing, fits_python_files
from .basics import HAS_PATHLIB_HOOKS, path_of

if TYPE_CHECKING:
    from ...messages import Job
    from .basics import HookWrapper


class _FileHooks:
    """The two hooks about files, whose arguments were renamed in pytest 7."""

    def ignores(self, path: str) -> bool:
        return False

    def keeps(self, path: str, collectors: list[Any]) -> bool:
        raise NotImplementedError

    def _narrow(self, path: object) -> HookWrapper:
        result = yield
        collectors = result.get_result()
        # Before pytest 8, a package's collector comes from its __init__.py, and leads to the files below it.
        packages = [collector for collector in collectors if isinstance(collector, pytest.Package)]
        if not self.keeps(str(path), [collector for collector in collectors if collector not in packages]):
            result.force_result(packages)

    if TYPE_CHECKING or HAS_PATHLIB_HOOKS:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: object) -> bool | None:
            return self.ignores(str(collection_path)) or None

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_collect_file(self, file_path: object) -> HookWrapper:
            yield from self._narrow(file_path)

    else:

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, path: object) -> bool | None:
            return self.ignores(str(path)) or None

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_collect_file(self, path: object) -> HookWrapper:
            yield from self._narrow(path)


class OnlyTheseFiles(_FileHooks):
    """Lets pytest start from the whole suite, and so with the suite's configuration, and yet import only some files."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = set(paths)
        self._on_the_way = set(paths)
        for path in paths:
            while path != os.path.dirname(path):
                path = os.path.dirname(path)
                self._on_the_way.update((path, os.path.join(path, "__init__.py")))

    def ignores(self, path: str) -> bool:
        return path not in self._on_the_way

    def keeps(self, path: str, collectors: list[Any]) -> bool:
        return path in self._paths


class Finder(_FileHooks):
    """Lists the files that pytest is offered, and which of them it takes. None is imported, but conftests are."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._files: dict[str, list[Any]] = {}  # with their collectors
        self._failed: list[str] = []

    def keeps(self, path: str, collectors: list[Any]) -> bool:
        self._files.setdefault(path, []).extend(collectors)
        return False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> HookWrapper:
        result = yield
        if not result.get_result().passed:
            self._failed.append(path_of(collector))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> HookWrapper:
        result = yield
        if result.excinfo:
            self._failed = self._job["arguments"]
            self._report(early_config)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_collection(self, session: pytest.Session) -> HookWrapper:
        result = yield
        # pytest complains of a named file that gives it nothing, as every file does here.
        if result.excinfo and not self._files:
            self._failed = self._job["arguments"]
        self._report(session.config)

    def _report(self, config: pytest.Config) -> None:
        patterns = list(config.getini("python_files"))
        listing: Listing = {
            "files": [_describe(path, collectors, patterns) for path, collectors in self._files.items()],
            "failed": self._failed,
            "naming": {
                "files": patterns,
                "functions": list(config.getini("python_functions")),
                "classes": list(config.getini("python_classes")),
            },
            "configuration": str(config.inipath) if config.inipath else None,
        }
        emit(self._job, {"kind": EventKind.LISTED, "listing": listing})
        os._exit(0)


def _describe(path: str, collectors: list[Any], patterns: list[str]) -> FoundFile:
    modules = [collector for collector in collectors if _collects_functions(collector)]
    # pytest takes any Python file that it is started with, so there a collector says nothing of the name.
    was_named = any(collector.session.isinitpath(_own_path(collector)) for collector in modules)
    by_name = fits_python_files(path, patterns) if was_named else bool(modules)
    return {"path": path, "by_name": by_name, "otherwise": len(modules) < len(collectors)}


def _collects_functions(collector: Any) -> bool:
    return isinstance(collector, pytest.Module) and not type(collector).__name__.startswith("Doctest")


def _own_path(collector: Any) -> Any:
    return collector.path if HAS_PATHLIB_HOOKS else collector.fspath
