"""Runs pytest for one job: listing a file's tests, one test, or many under xdist."""

from __future__ import annotations

import atexit
import gc
import os
import sys
import threading
from typing import NoReturn

import pytest

from .. import FOLDER, PACKAGE, processes
from ..channel import Message, emit
from ..zygote.preload import Preloaded, is_library
from .pytest_plugin import Plugin


def run(job: Message, preloaded: Preloaded | None) -> NoReturn:
    if preloaded:
        # Exit handlers run newest first, so this one lets the test's own run and cuts off torch's slow teardown.
        processes.libc["__cxa_atexit"](processes.libc._exit, None, None)
    inherited = set(sys.modules)
    arguments = ["-q", "--no-header", "--tb=short", "--color=no", f"--rootdir={job['root']}", *job["pytest_args"]]
    arguments += ["--capture=no", "--maxfail=0", "-o", f"cache_dir={job['folder']}/cache"]
    plugins = []
    if job["kind"] == "xdist":
        arguments += _xdist_arguments(job)
    else:
        plugins.append(Plugin(job, preloaded.refuse_shadows if preloaded else None))
    sys.argv[:] = ["pytest", *arguments]
    status = pytest.main([*arguments, *job["paths"]], plugins=plugins)
    emit(job, "returned", status=int(status))
    if processes.has_children():
        processes.kill_below(os.getpid())  # or multiprocessing would wait at exit for one that a test left behind
    if preloaded and threading.active_count() == 1:
        _exit_quickly(inherited)
    sys.exit(0)


def _xdist_arguments(job: Message) -> list[str]:
    """The workers are new interpreters, which find the plugin and the job by name."""
    folder = job["folder"]
    os.symlink(FOLDER, f"{folder}/{PACKAGE}")
    os.environ["REPROMATRIX_JOB"] = f"{folder}/job.json"
    sys.path.append(folder)
    # Each test may take its worker down, and xdist stops reporting once it has made this many restarts.
    restarts = f"--max-worker-restart={len(job['tests']) + 1}"
    return ["-p", f"{PACKAGE}.job.xdist_plugin", "-n", str(job["workers"]), restarts]


def _exit_quickly(inherited: set[str]) -> NoReturn:
    """All of the interpreter's exit that concerns the test: its handlers, its objects and its native destructors."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for name in [name for name in sys.modules if name not in inherited]:
        module = sys.modules[name]
        if type(module) is type(sys) and not is_library(vars(module).get("__file__") or "<frozen>"):
            vars(module).clear()
    gc.collect()
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    processes.libc.exit(0)
    raise AssertionError("exit() returned")
