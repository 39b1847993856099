"""The plugin under xdist. Workers report each test themselves, and the controller reports how each worker ended."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING, Any

import pytest

from ...channel import STDERR, STDOUT, EventKind, emit, read_job
from ...system.inspection import enable_stack_dumps
from ...wire import Outcome
from ..ending import become_the_repro
from ..footprint import report_footprint
from ..suite import LeavesOutBroken
from .basics import Basics
from .collection import Selector
from .files import OnlyTheseFiles
from .running import CaseReporter
from .scripts import ImportsScript
from .session import SessionJudge, report_session_failure

if TYPE_CHECKING:
    from .basics import HookWrapper

JOB = read_job(os.environ["REPROMATRIX_JOB"])
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ

_finished_workers: list[Any] = []

if IS_WORKER:
    become_the_repro()
    report_footprint(JOB)


def pytest_configure(config: pytest.Config) -> None:
    if not IS_WORKER:
        return
    for plugin in (Basics(JOB), LeavesOutBroken(JOB), ImportsScript(JOB), Selector(JOB), _Worker(JOB)):
        config.pluginmanager.register(plugin)
    if JOB["paths"]:
        config.pluginmanager.register(OnlyTheseFiles(JOB["paths"]))


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main() -> HookWrapper:
    result = yield
    if IS_WORKER and result.excinfo:  # after its last word to the controller, which would never know
        SessionJudge(JOB).raised(result.excinfo[1])


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_sessionfinish() -> HookWrapper:
    result = yield
    if IS_WORKER and result.excinfo:  # xdist would take it for a crash, and start one worker after another
        SessionJudge(JOB).raised(result.excinfo[1])
        result.force_result([])


def pytest_testnodedown(node: Any, error: object) -> None:
    worker = node.gateway._io.popen  # xdist has no public way to a worker's exit status
    if error:
        node.gateway.exit()  # a worker outlives an exception that ends its session
        emit(JOB, {"kind": EventKind.CASE_EXITED, "pid": worker.pid, "code": worker.wait(), "peak_memory": 0})
    else:
        _finished_workers.append(worker)


def pytest_unconfigure() -> None:
    """Report a worker that did all its tests, and then ended badly."""
    for worker in _finished_workers:
        code = worker.poll()
        if code and code < 0 and code != -signal.SIGKILL:  # that is how xdist stops one that is slow to exit
            report_session_failure(JOB, {"outcome": Outcome.CRASH, "message": signal.Signals(-code).name})
        elif code:
            report_session_failure(JOB, {"outcome": Outcome.FAIL, "message": f"exit status {code}"})


class _Worker(CaseReporter):
    def output_for(self, item: pytest.Item) -> str:
        path = f"{JOB['folder']}/output-{os.getpid()}-{id(item)}"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for stream in (STDOUT, STDERR, sys.stdout.fileno()):
            os.dup2(descriptor, stream)
        os.close(descriptor)
        enable_stack_dumps()
        return path

    def end(self, item: pytest.Item) -> None:
        super().end(item)
        if self.cases.gpu_is_broken:
            os._exit(1)  # xdist starts a new worker for the other tests
