"""The plugin under xdist. Workers report each test themselves, and the controller reports how a worker died."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from ..channel import STDERR, STDOUT, EventKind, emit, read_job
from ..probe.gpu_use import uses_gpu
from ..wire import Finding
from .pytest_plugin import Plugin
from .stack_dumps import enable_stack_dumps

if TYPE_CHECKING:
    from .pytest_plugin import HookWrapper

JOB = read_job(os.environ["REPROMATRIX_JOB"])


def pytest_configure(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")
    if is_worker:
        config.pluginmanager.register(WorkerPlugin())


def pytest_testnodedown(node: Any, error: object) -> None:
    if error:
        worker = node.gateway._io.popen  # xdist has no public way to a worker's exit status
        emit(JOB, {"kind": EventKind.WORKER_DIED, "pid": worker.pid, "code": worker.wait()})


class WorkerPlugin(Plugin):
    def __init__(self) -> None:
        super().__init__(JOB)
        self._finding: Finding | None = None

    def conclude(self, finding: Finding) -> None:
        self._finding = finding

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> HookWrapper:
        pid = os.getpid()
        output = f"{JOB['folder']}/output-{pid}-{id(item)}"
        _redirect_output(output)
        enable_stack_dumps()
        self._finding = None
        activity_before = _gpu_activity()
        emit(JOB, {"kind": EventKind.CASE_STARTED, "pid": pid, "test": self.repro_id(item), "output": output})

        yield

        if os.getpid() != pid:  # a fork that the test let run on
            return
        used_gpu = _gpu_activity() != activity_before
        emit(JOB, {"kind": EventKind.CASE_ENDED, "pid": pid, "finding": self._finding, "used_gpu": used_gpu})
        if _gpu_is_spoilt():
            os._exit(1)  # xdist starts a new worker for the other tests

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        if report.longreprtext:
            os.write(STDERR, report.longreprtext.encode(errors="replace") + b"\n")


def _redirect_output(path: str) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (STDOUT, STDERR, sys.stdout.fileno()):
        os.dup2(descriptor, stream)
    os.close(descriptor)


class _GpuActivity(NamedTuple):
    """A worker keeps its GPU context, so a later test shows its use by what it allocates."""

    has_context: bool
    allocations: int


def _gpu_activity() -> _GpuActivity:
    if not JOB["gpus"] or not uses_gpu(os.getpid()):
        return _GpuActivity(has_context=False, allocations=0)
    allocations = 0
    cuda = _torch_cuda()
    if cuda and cuda.is_initialized():
        for device in range(cuda.device_count()):
            allocations += cuda.memory_stats(device).get("allocation.all.allocated", 0)
    return _GpuActivity(has_context=True, allocations=allocations)


def _gpu_is_spoilt() -> bool:
    """Whether every later call in this process would fail, as after a device-side assert or an illegal access."""
    cuda = _torch_cuda()
    try:
        if JOB["gpus"] and cuda and cuda.is_initialized():
            cuda.synchronize()
    except RuntimeError:
        return True
    return False


def _torch_cuda() -> Any:
    """Return `torch.cuda`, or None if no test has imported torch."""
    return getattr(sys.modules.get("torch"), "cuda", None)
