"""Notices when a script hands over to pytest, unittest or doctest, so that no failure of a test goes unseen."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable

from ...channel import STDERR
from ...system.inspection import enable_stack_dumps
from ...zygote.origins import STANDARD_LIBRARY
from ..cases import Cases

if TYPE_CHECKING:
    from ...messages import Job
    from ...zygote.preload import Preloaded

Patch = Callable[[ModuleType], None]


def watch_for_test_runners(job: Job, preloaded: Preloaded | None) -> None:
    """Patch each runner now if it is loaded, and otherwise if the script imports it."""
    patches: dict[str, Patch] = {
        "pytest": functools.partial(_patch_pytest, job),
        "unittest": functools.partial(_patch_unittest, job),
        "doctest": functools.partial(_patch_doctest, job),
    }
    waiting = {}
    for name, patch in patches.items():
        module = sys.modules.get(name) or (preloaded and preloaded.module(name))
        if module:
            patch(module)
        else:
            waiting[name] = patch
    sys.meta_path.insert(0, _PatchOnImport(waiting))


def _patch_unittest(job: Job, unittest: ModuleType) -> None:
    from .unittest_results import listen_to_results

    listen_to_results(job, unittest)


def _patch_doctest(job: Job, doctest: ModuleType) -> None:
    from .doctest_results import listen_to_doctests

    listen_to_doctests(job, doctest)


def _patch_pytest(job: Job, pytest: Any) -> None:
    """Patch the step that every way into pytest takes: `main`, `console_main`, and `python -m pytest` by runpy."""
    namespace = pytest.main.__globals__
    plain_prepare = namespace["_prepareconfig"]

    @functools.wraps(plain_prepare)
    def prepare(args: Any = None, plugins: Any = None, **options: Any) -> Any:
        if Cases.any_is_open():  # a test's own session of pytest is that test's business
            return plain_prepare(args, plugins, **options)
        from .pytest_results import plugins_for_script

        enable_stack_dumps(os.dup(STDERR))  # pytest's capture would swallow them
        return plain_prepare(args, [*(plugins or ()), *plugins_for_script(job)], **options)

    namespace["_prepareconfig"] = prepare


class _PatchOnImport:
    """An import finder that lets the usual ones load a module, and then patches it."""

    def __init__(self, patches: dict[str, Patch]) -> None:
        self._patches = patches
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._patches or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and _is_the_runner(spec):
            spec.loader = _PatchingLoader(spec.loader, self._patches[name])  # type: ignore[assignment]
        return spec


def _is_the_runner(spec: ModuleSpec) -> bool:
    """Whether it is the real one, and not a module of the user's that has the same name."""
    if spec.name == "pytest":
        return bool(spec.submodule_search_locations)
    return (spec.origin or "").startswith(STANDARD_LIBRARY)


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Patch) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:  # runpy asks a loader for the module's code
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)
