"""The zygote's life: import, then fork for each request. It never runs user code or touches a GPU itself."""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import sys
import time
from typing import TYPE_CHECKING, NoReturn

from ..channel import read_job, send
from ..job.main import run_job
from ..supervisor.keeper import fork_kept
from ..system.processes import reap
from ..wire import JobKind
from .imports import import_pytest, on_path
from .opening import seems_to_import_torch
from .preload import Preloaded
from .streams import make_streams_for_pipes

if TYPE_CHECKING:
    from ..messages import Job, ZygoteReply, ZygoteRequest, ZygoteSetup

GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")


class _Line:
    """One process's ends of two pipes to another."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.descriptors = [incoming, outgoing]
        for descriptor in self.descriptors:
            os.set_inheritable(descriptor, False)
        self._incoming = os.fdopen(incoming, "rb", closefd=False)
        self._outgoing = outgoing

    def send(self, message: ZygoteRequest | ZygoteReply) -> None:
        send(self._outgoing, message)

    def receive(self) -> ZygoteRequest:
        """Wait for a request. If the other process is gone, end this one."""
        line = self._incoming.readline()
        if not line:
            os._exit(0)  # a supervisor goes on with new interpreters
        request: ZygoteRequest = json.loads(line)
        return request

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)


def main(setup_json: str) -> NoReturn:
    gc.disable()  # imports make no garbage worth the collector's passes
    make_streams_for_pipes()
    setup: ZygoteSetup = json.loads(setup_json)
    supervisor = _Line(setup["pipes"]["requests"], setup["pipes"]["replies"])
    with on_path(setup["jobs"]["spare_pytest"]):  # so that these folders are not taken for a repro's own
        preloaded = Preloaded()
    twin = _start_twin(preloaded, supervisor)

    started_at = time.monotonic()
    has_torch = importlib.util.find_spec("torch") is not None
    if has_torch:
        preloaded.load_torch()
    supervisor.send({"pid": os.getpid(), "import_seconds": time.monotonic() - started_at})

    while True:
        request = supervisor.receive()
        job = read_job(request["job_file"])
        paths = job["paths"]
        if not has_torch or (paths and not any(map(seems_to_import_torch, paths))):
            twin.send(request)
            twin.receive()
        elif _fork(job, preloaded, close=supervisor.descriptors + twin.descriptors):
            preloaded.job_files = paths
            run_job(job, preloaded)


def _start_twin(preloaded: Preloaded, supervisor: _Line) -> _Line:
    """Start a zygote without torch, since importing it leaves traces that cannot be hidden, such as its loggers."""
    their_requests, our_requests = os.pipe()
    our_replies, their_replies = os.pipe()
    twin = _Line(our_replies, our_requests)
    parent = _Line(their_requests, their_replies)
    if os.fork():
        parent.close()
        return twin

    twin.close()
    supervisor.close()
    while True:
        request = parent.receive()
        job = read_job(request["job_file"])
        if _fork(job, preloaded, close=parent.descriptors):
            run_job(job, preloaded=None)
        parent.send(request)  # to say that it is done


def _fork(job: Job, preloaded: Preloaded, close: list[int]) -> bool:
    """Start the job's process, and return whether this is it."""
    needs_pytest = job["kind"] not in (JobKind.PROBE, JobKind.SCRIPT)
    if needs_pytest and "pytest" not in sys.modules:
        with on_path(job["spare_pytest"]):
            preloaded.load_pytest(import_pytest)
    if _has_opened_a_gpu():
        os._exit(0)  # no fork could use that GPU
    reap()

    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    sys.stdout.flush()
    sys.stderr.flush()
    if fork_kept(job, close):
        return False
    gc.enable()
    if not needs_pytest:
        preloaded.forget_pytest()
    return True


def _has_opened_a_gpu() -> bool:
    for descriptor in os.listdir("/proc/self/fd"):
        opened_file = os.path.realpath(f"/proc/self/fd/{descriptor}")
        if opened_file.startswith(GPU_DEVICES):
            return True
    return False
