"""Imports pytest and torch once, then forks for each job. It never runs user code or touches a GPU itself."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib.util
import inspect
import json
import os
import sys
import tempfile
import time

from . import child
from .keeper import fork_kept
from .preload import Preloaded, import_all
from .processes import reap
from .wire import Message, send

GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")
LAZY_PARTS = {  # tier: (the module that imports it on first use, what it imports)
    "optim": ("torch.optim.optimizer", "torch._dynamo"),
    "assert_close": ("torch.testing._comparison", "torch.distributed.tensor"),
}


def main(setup: str) -> None:
    gc.disable()  # imports make no garbage worth the collector's passes
    settings = json.loads(setup)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(2, 1)
    started = time.monotonic()
    with child.lent_packages(settings["lent"]):
        preloaded = Preloaded()
    if importlib.util.find_spec("torch"):
        preloaded.load("torch", lambda: import_all("torch"))
    send(replies, {"import_seconds": time.monotonic() - started})
    for line in requests:
        job = child.read_job(json.loads(line)["job_file"])
        reap()
        if job["kind"] in ("collect", "test") and not preloaded.has("pytest"):
            with child.lent_packages(settings["lent"]):
                preloaded.load("pytest", functools.partial(_warm_up_pytest, settings))
        for tier in job.get("preload", ()):
            if preloaded.has("torch") and not preloaded.has(tier):
                preloaded.load(tier, functools.partial(_import_lazy_part, tier))
        if _has_opened_a_gpu():
            os._exit(0)  # no fork could use the GPU now; the supervisor goes on with new interpreters
        _prepare_to_fork()
        if not fork_kept(job, close=[replies]):
            requests.close()
            gc.enable()
            child.run(job, preloaded)
    os._exit(0)


def _prepare_to_fork() -> None:
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    sys.stdout.flush()
    sys.stderr.flush()


def _warm_up_pytest(settings: Message) -> None:
    """One empty session, with none of the project's files, imports pytest's plugins and fills its caches."""
    import pytest

    import_all(f"{__package__}.testing")
    environ = dict(os.environ)
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ.pop("PYTEST_PLUGINS", None)
    if settings["has_project"]:  # it may be a plugin itself, and is user code
        os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_PLUGINS="xdist.plugin")
    with tempfile.TemporaryDirectory() as empty, contextlib.suppress(Exception):
        os.chdir(empty)
        pytest.main(
            ["-c", os.devnull, "--noconftest", "--capture=no", "-p", "no:cacheprovider", "--rootdir", empty, empty]
        )
    os.chdir(settings["root"])
    os.environ.clear()
    os.environ.update(environ)


def _import_lazy_part(tier: str) -> None:
    """Imports what torch itself would on first use, which costs seconds in every fork."""
    user, name = LAZY_PARTS[tier]
    with contextlib.suppress(ImportError, OSError):
        if name in inspect.getsource(importlib.import_module(user)):  # it depends on the release
            import_all(name)


def _has_opened_a_gpu() -> bool:
    return any(
        os.path.realpath(f"/proc/self/fd/{name}").startswith(GPU_DEVICES) for name in os.listdir("/proc/self/fd")
    )
