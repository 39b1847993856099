"""Imports pytest and torch once, then forks for each job. It never runs user code or touches a GPU itself."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib.util
import inspect
import itertools
import json
import os
import sys
import tempfile
import time

from .. import PACKAGE
from ..channel import Message, send
from ..job import main as child
from ..processes import reap
from ..supervisor.keeper import fork_kept
from .preload import Preloaded, import_all

GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")
LAZY_PARTS = {  # tier: (the module that imports it on first use, what it imports)
    "optim": ("torch.optim.optimizer", "torch._dynamo"),
    "assert_close": ("torch.testing._comparison", "torch.distributed.tensor"),
}


def main(setup: str) -> None:
    gc.disable()  # imports make no garbage worth the collector's passes
    settings = json.loads(setup)
    for descriptor in itertools.chain(*settings["pipes"]):
        os.set_inheritable(descriptor, False)
    with child.lent_packages(settings["spare_pytest"]):
        preloaded = Preloaded()
    started = time.monotonic()
    if importlib.util.find_spec("torch"):
        preloaded.load("torch", lambda: import_all("torch"))
    import_seconds = time.monotonic() - started
    plain, *lazy = settings["pipes"]
    requests = os.fdopen(plain[0], "rb", closefd=False)
    send(plain[1], {"pid": os.getpid(), "import_seconds": import_seconds})
    _fork_for(requests.readline(), preloaded, settings["pipes"])  # the probe, which need not wait for the rest
    if settings["has_tests"]:
        with child.lent_packages(settings["spare_pytest"]):
            preloaded.load("pytest", functools.partial(_warm_up_pytest, settings))
    # A second zygote, so that repros which do not use the lazy parts neither wait for them nor ever see them.
    pipes, others = (lazy[0], [plain]) if lazy and os.fork() == 0 else (plain, lazy)
    for descriptor in itertools.chain(*others):
        os.close(descriptor)
    if pipes is not plain:
        requests = os.fdopen(pipes[0], "rb", closefd=False)
        send(pipes[1], {"pid": os.getpid(), "import_seconds": import_seconds})
        for tier in settings["lazy_parts"] if preloaded.has("torch") else ():
            preloaded.load(tier, functools.partial(_import_lazy_part, tier))
    while True:
        _fork_for(requests.readline(), preloaded, [pipes])


def _fork_for(request: bytes, preloaded: Preloaded, pipes: list[list[int]]) -> None:
    if not request or _has_opened_a_gpu():
        os._exit(0)  # no fork could use that GPU; the supervisor goes on with new interpreters
    job = child.read_job(json.loads(request)["job_file"])
    reap()
    _prepare_to_fork()
    if not fork_kept(job, close=itertools.chain(*pipes)):
        gc.enable()
        child.run(job, preloaded)


def _prepare_to_fork() -> None:
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    sys.stdout.flush()
    sys.stderr.flush()


def _warm_up_pytest(settings: Message) -> None:
    """One empty session, with none of the project's files, imports pytest's plugins and fills its caches."""
    import pytest

    import_all(f"{PACKAGE}.job.run_pytest")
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
