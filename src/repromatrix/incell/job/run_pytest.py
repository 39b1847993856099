"""Runs pytest for one job: listing a file's tests, one test, or many under xdist."""

from __future__ import annotations

import os
import sys
import threading
from typing import TYPE_CHECKING, NoReturn

import pytest

from .. import FOLDER, PACKAGE, processes
from ..channel import JOB_FILE, EventKind, emit
from ..wire import JobKind
from .pytest_plugin import Plugin
from .quick_exit import exit_quickly, skip_inherited_native_teardown

if TYPE_CHECKING:
    from ..messages import Job
    from ..zygote.preload import Preloaded


def run_pytest(job: Job, preloaded: Preloaded | None) -> NoReturn:
    if preloaded:
        skip_inherited_native_teardown()
    inherited_modules = set(sys.modules)

    options = _options(job)
    plugins = []
    if job["kind"] == JobKind.XDIST:
        _expose_to_workers(job)
        options += _xdist_options(job)
    else:
        before_user_code = preloaded.refuse_shadows if preloaded else None
        plugins.append(Plugin(job, before_user_code))

    sys.argv[:] = ["pytest", *options]
    status = pytest.main([*options, *job["paths"]], plugins=plugins)
    emit(job, {"kind": EventKind.PYTEST_RETURNED, "status": int(status)})

    if processes.has_children():
        processes.kill_below(os.getpid())  # or multiprocessing would wait at exit for one that a test left behind
    if preloaded and threading.active_count() == 1:
        exit_quickly(inherited_modules)
    sys.exit(0)


def _options(job: Job) -> list[str]:
    """Return pytest's options. The user's override the defaults, but not the ones that we depend on."""
    defaults = ["-q", "--no-header", "--tb=short", "--color=no", f"--rootdir={job['root']}"]
    required = ["--capture=no", "--maxfail=0", "-o", f"cache_dir={job['folder']}/cache"]
    return [*defaults, *job["pytest_args"], *required]


def _expose_to_workers(job: Job) -> None:
    """Let xdist's workers, which are new interpreters, find this package and the job by name."""
    folder = job["folder"]
    os.symlink(FOLDER, os.path.join(folder, PACKAGE))
    sys.path.append(folder)
    os.environ["REPROMATRIX_JOB"] = os.path.join(folder, JOB_FILE)


def _xdist_options(job: Job) -> list[str]:
    # Each test may take its worker down, and xdist stops reporting once it has made this many restarts.
    restarts = len(job["tests"]) + 1
    plugin = f"{PACKAGE}.job.xdist_plugin"
    return ["-p", plugin, "-n", str(job["workers"]), f"--max-worker-restart={restarts}"]
