"""Starts pytest for one job, with the plugins that this kind of job needs."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from ... import FOLDER, PACKAGE
from ...channel import JOB_FILE, EventKind, emit
from ...system import PORTABLE, processes
from ...wire import JobKind
from ..suite import LeavesOutBroken, SuiteReporter
from .basics import Basics
from .collection import ImportFailures, Lister, Selector
from .files import Finder, OnlyTheseFiles
from .other_plugins import OtherPlugins
from .running import CaseReporter, Reporter
from .scripts import ImportsScript
from .session import SessionJudge

if not PORTABLE:  # which is never asked to fork
    from .forking import Forker
    from .quick_exit import exit_quickly, skip_inherited_native_teardown

if TYPE_CHECKING:
    from ...messages import Job
    from ...zygote.preload import Preloaded
    from .basics import HookWrapper


def run_pytest(job: Job, preloaded: Preloaded | None) -> NoReturn:
    if preloaded:
        skip_inherited_native_teardown()
    inherited_modules = set(sys.modules)

    options = _options(job)
    if job["kind"] == JobKind.XDIST:
        _expose_to_workers(job)
        options += _xdist_options(job)
    sys.argv[:] = ["pytest", *options]
    if preloaded:
        preloaded.start_pytest()

    judge = SessionJudge(job)
    plugins = [_Start(job, preloaded), judge, *_plugins_for(job)]
    try:
        status = int(pytest.main([*options, *job["arguments"]], plugins=plugins))
    except BaseException as error:
        traceback.print_exc()
        judge.raised(error)
    else:
        emit(job, {"kind": EventKind.PYTEST_RETURNED, "status": status})
        judge.returned(status)

    if processes.has_children():
        processes.kill_below(os.getpid())  # or multiprocessing would wait at exit for one that a test left behind
    # From here on, any exit status but 0 comes from the user's exit handlers.
    # A torch that was imported for real must go through the interpreter's whole shutdown.
    is_fork_without_torch = job["kind"] == JobKind.FORK_TESTS and "torch" not in sys.modules
    if (preloaded or is_fork_without_torch) and threading.active_count() == 1:
        exit_quickly(inherited_modules)
    sys.exit(0)


def _plugins_for(job: Job) -> list[object]:
    kind = job["kind"]
    if kind == JobKind.XDIST:  # the workers get theirs from `xdist_plugin`
        return []
    if kind == JobKind.SUITE:
        return _plugins_for_suite(job)
    common = [Basics(job), ImportFailures(job), OtherPlugins()]
    if kind == JobKind.FIND:
        return [*common, Finder(job)]
    common += [OnlyTheseFiles(job["paths"]), ImportsScript(job)]
    if job["compared_by"]:
        from ..samples.plugin import Sampler

        common.append(Sampler(job))
    if kind == JobKind.COLLECT:
        return [*common, Lister(job), Reporter(job)]
    if kind == JobKind.SESSION:
        return [*common, Selector(job), CaseReporter(job)]
    if kind == JobKind.FORK_TESTS:
        return [*common, Selector(job), Forker(job), Reporter(job)]
    return [*common, Selector(job), Reporter(job)]


def _plugins_for_suite(job: Job) -> list[object]:
    plugins = [Basics(job), ImportsScript(job), LeavesOutBroken(job), SuiteReporter(job)]
    if job["paths"]:
        plugins.append(OnlyTheseFiles(job["paths"]))
    if job["tests"]:
        plugins.append(Selector(job))
    return plugins


def _options(job: Job) -> list[str]:
    """Return pytest's options. The user's override the defaults, but not the ones that we depend on."""
    defaults = ["-q", "--no-header", "--tb=short", "--color=no"]
    # The host stops a suite, which would lose its state if it began again after a known failure.
    most_failures = 1 if job["stops_at_failure"] and job["kind"] != JobKind.SUITE else 0
    required = ["--capture=no", f"--maxfail={most_failures}"]
    if job["kind"] in (JobKind.SUITE, JobKind.XDIST):
        required.append("--continue-on-collection-errors")
    return [*defaults, *job["pytest_args"], *required]


class _Start:
    """Sets what the project's configuration must not."""

    def __init__(self, job: Job, preloaded: Preloaded | None) -> None:
        self._job = job
        self._preloaded = preloaded

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> HookWrapper:
        # Not `-o cache_dir`, which warns in a project that has switched the cache off.
        early_config._inicache["cache_dir"] = f"{self._job['folder']}/cache"
        if self._preloaded:
            self._preloaded.refuse_shadows()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> HookWrapper:
        if self._job["kind"] != JobKind.XDIST and hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
            config.option.dist = "no"
        yield


def _expose_to_workers(job: Job) -> None:
    """Let xdist's workers, which are new interpreters, find this package and the job by name."""
    folder = job["folder"]
    os.symlink(FOLDER, os.path.join(folder, PACKAGE))
    sys.path.append(folder)
    os.environ["REPROMATRIX_JOB"] = os.path.join(folder, JOB_FILE)
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # by which the plugin knows a worker


def _xdist_options(job: Job) -> list[str]:
    # Each test may take its worker down, and xdist stops reporting once it has made this many restarts.
    restarts = len(job["tests"]) + 1
    plugin = f"{PACKAGE}.job.tests.xdist_plugin"
    return ["-p", plugin, "-n", str(job["workers"]), f"--max-worker-restart={restarts}"]
