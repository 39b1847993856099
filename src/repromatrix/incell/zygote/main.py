"""The zygote's life: import, then fork for each request. It never runs user code or touches a GPU itself."""

from __future__ import annotations

import functools
import gc
import importlib
import importlib.util
import json
import os
import sys
import time
from typing import TYPE_CHECKING, NoReturn

from ..channel import read_job, send
from ..job.main import run_job
from ..processes import reap
from ..supervisor.keeper import fork_kept
from .imports import on_path, warm_up_pytest
from .preload import Preloaded
from .tiers import Tier

if TYPE_CHECKING:
    from ..messages import ZygotePipes, ZygoteRequest, ZygoteSetup

GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")


class _Line:
    """The zygote's pipes to the supervisor."""

    def __init__(self, pipes: ZygotePipes) -> None:
        self.descriptors = [pipes["requests"], pipes["replies"]]
        for descriptor in self.descriptors:
            os.set_inheritable(descriptor, False)
        self._requests = os.fdopen(pipes["requests"], "rb", closefd=False)
        self._replies = pipes["replies"]

    def announce(self, import_seconds: float) -> None:
        send(self._replies, {"pid": os.getpid(), "import_seconds": import_seconds})

    def next_request(self) -> ZygoteRequest | None:
        """Wait for a request. Return None if the supervisor is gone."""
        line = self._requests.readline()
        return json.loads(line) if line else None


def main(setup_json: str) -> NoReturn:
    gc.disable()  # imports make no garbage worth the collector's passes
    setup: ZygoteSetup = json.loads(setup_json)
    defaults = setup["jobs"]
    line = _Line(setup["pipes"])

    with on_path(defaults["spare_pytest"]):  # so that these folders are not taken for a repro's own
        preloaded = Preloaded()
    import_seconds = _load_torch(preloaded)
    line.announce(import_seconds)

    # The first job is the probe, which need not wait for the other imports.
    _serve_one(line, preloaded)

    if defaults["has_pytest"]:
        with on_path(defaults["spare_pytest"]):
            preloaded.load(Tier.PYTEST, functools.partial(warm_up_pytest, defaults))

    while True:
        _serve_one(line, preloaded)


def _load_torch(preloaded: Preloaded) -> float:
    """Preload torch if it is installed, and return the seconds that it took."""
    started_at = time.monotonic()
    if importlib.util.find_spec("torch"):
        preloaded.load(Tier.TORCH, functools.partial(importlib.import_module, "torch"))
    return time.monotonic() - started_at


def _serve_one(line: _Line, preloaded: Preloaded) -> None:
    """Wait for a request and fork for it. Only the zygote returns."""
    request = line.next_request()
    if request is None or _has_opened_a_gpu():
        os._exit(0)  # no fork could use that GPU; the supervisor goes on with new interpreters
    job = read_job(request["job_file"])
    reap()

    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    sys.stdout.flush()
    sys.stderr.flush()
    keeper = fork_kept(job, close=line.descriptors)
    if not keeper:
        gc.enable()
        run_job(job, preloaded)


def _has_opened_a_gpu() -> bool:
    for descriptor in os.listdir("/proc/self/fd"):
        opened_file = os.path.realpath(f"/proc/self/fd/{descriptor}")
        if opened_file.startswith(GPU_DEVICES):
            return True
    return False
