"""Tests that share one process, as on an xdist worker or in a script that starts a test runner."""

from __future__ import annotations

import os
import sys
from os import getpid  # a fixture that outlasts its test may patch os
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ..channel import EventKind, ask, emit
from ..mirror import drive_of_project
from ..system.inspection import uses_gpu
from ..wire import Finding, JobKind
from .ending import conclude, ending_event, gpu_fault, is_the_repro, overrule
from .exceptions import is_unexpected_failure

if TYPE_CHECKING:
    from ..messages import CaseEnded, CaseStarted, Job


class _GpuActivity(NamedTuple):
    """The process keeps its GPU context, so a later test shows its use by what it allocates."""

    has_context: bool
    allocations: int


class Cases:
    _open: ClassVar[Cases | None] = None

    def __init__(self, job: Job) -> None:
        self.gpu_is_broken = False  # every later call on it would fail
        self.must_stop = False  # -x has met a new failure
        self._job = job
        self._shares_output = True
        self._activity_before = _GpuActivity(has_context=False, allocations=0)

    @classmethod
    def any_is_open(cls, besides: Cases | None = None) -> bool:
        """Whether another runner's test is running, which has then started this runner for its own purposes."""
        return cls._open not in (None, besides)

    def start(self, test: str, output: str | None = None) -> None:
        Cases._open = self
        self._shares_output = output is None
        self._activity_before = self._gpu_activity()
        if self._job["ranks"]:
            emit(self._job, {"kind": EventKind.SELECTED, "count": 1})
        elif is_the_repro():
            event: CaseStarted = {
                "kind": EventKind.CASE_STARTED,
                "pid": getpid(),
                "test": test,
                "output": output,
                "forked_by": None,
            }
            if self._job["kind"] == JobKind.SCRIPT:  # unittest sets classes up and tears them down between tests
                ask(self._job, event)
            else:
                emit(self._job, event)

    def conclude(self, finding: Finding) -> None:
        if not self._job["ranks"]:
            conclude(self._job, finding)
        elif is_unexpected_failure(finding):  # every rank runs the same tests, so they have one result between them
            overrule(self._job, finding)

    def end(self, log: str = "") -> None:
        Cases._open = None
        if self._job["ranks"] or not is_the_repro():  # a fork that the test let run on is not the repro
            return
        fault = None if self.gpu_is_broken else gpu_fault(self._job)  # only the first test is to blame
        self.gpu_is_broken = self.gpu_is_broken or fault is not None
        ending = ending_event(self._job, self._gpu_activity() != self._activity_before, fault)
        event: CaseEnded = {"kind": EventKind.CASE_ENDED, "pid": getpid(), "log": log}
        if not self._shares_output:
            emit(self._job, ending, event)
        elif not ask(self._job, ending, event):  # waiting also keeps the next test's output out of this one's log
            self.must_stop = True

    def _gpu_activity(self) -> _GpuActivity:
        if not self._job["gpus"] or not uses_gpu(getpid()):
            return _GpuActivity(has_context=False, allocations=0)
        allocations = 0
        cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
        if cuda and cuda.is_initialized():
            for device in range(cuda.device_count()):
                allocations += cuda.memory_stats(device).get("allocation.all.allocated", 0)
        return _GpuActivity(has_context=True, allocations=allocations)


def repro_id(job: Job, path: str, name: str) -> str:
    """Return a test's id, which is the same whichever copy of the project it ran from."""
    mirror = job["mirror"]
    drive = drive_of_project(job)
    file = os.path.relpath(path.replace(mirror, drive), job["root"]).replace(os.sep, "/")
    if not name:
        return file
    for spelling in (mirror, ascii(mirror)[1:-1]):  # pytest escapes a parameter
        name = name.replace(spelling, drive)
    return f"{file}::{name}"
