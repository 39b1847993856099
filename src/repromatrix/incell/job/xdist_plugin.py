"""The plugin under xdist. Workers report each test themselves; the controller reports how a worker died."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from ..channel import Message, emit
from ..probe.gpu_use import uses_gpu
from .main import enable_stack_dumps, read_job
from .pytest_plugin import Plugin

JOB = read_job(os.environ["REPROMATRIX_JOB"])


class WorkerPlugin(Plugin):
    def __init__(self) -> None:
        super().__init__(JOB)
        self._verdict: Message | None = None

    def report(self, verdict: Message) -> None:
        self._verdict = verdict

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        pid = os.getpid()
        output = f"{JOB['folder']}/output-{pid}-{id(item)}"
        descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for standard in (1, 2, sys.stdout.fileno()):
            os.dup2(descriptor, standard)
        os.close(descriptor)
        enable_stack_dumps()
        self._verdict = None
        gpu_before = _gpu_activity()
        emit(JOB, "case-started", pid=pid, test=self.repro_id(item), output=output)
        yield
        if os.getpid() == pid:
            emit(JOB, "case-ended", pid=pid, finding=self._verdict, used_gpu=_gpu_activity() != gpu_before)
            if _gpu_is_spoilt():
                os._exit(1)  # xdist starts a new worker for the other tests

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        if report.longreprtext:
            os.write(2, report.longreprtext.encode(errors="replace") + b"\n")


def _gpu_activity() -> tuple[bool, int]:
    """A worker keeps its GPU context, so a later test shows its use by what it allocates."""
    if not JOB["gpus"] or not uses_gpu(os.getpid()):
        return False, 0
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    devices = range(cuda.device_count()) if cuda and cuda.is_initialized() else ()
    return True, sum(cuda.memory_stats(device).get("allocation.all.allocated", 0) for device in devices if cuda)


def _gpu_is_spoilt() -> bool:
    """After a device-side assert or an illegal access, every later call in this process would fail."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    try:
        if JOB["gpus"] and cuda and cuda.is_initialized():
            cuda.synchronize()
    except RuntimeError:
        return True
    return False


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(WorkerPlugin())


def pytest_testnodedown(node: Any, error: object) -> None:
    if error:
        worker = node.gateway._io.popen  # xdist has no public way to a worker's exit status
        emit(JOB, "worker-died", pid=worker.pid, code=worker.wait())
