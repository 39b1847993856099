"""Follows a job that runs many tests under xdist, and reports each test as it ends."""

from __future__ import annotations

import ctypes
import os
from typing import TYPE_CHECKING

from .. import processes
from ..channel import STDOUT, EventKind, send
from ..wire import Report, Request
from .attempt import Attempt
from .capped_log import HEAD_BYTES, TAIL_BYTES
from .watch import Watch
from .zygote_handle import ZygoteHandle

if TYPE_CHECKING:
    from ..messages import CaseEnded, CaseStarted, Event, Job, JobExited, WorkerDied

WORKER_START_SECONDS = 60
_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
_READ_BYTES = 1024 * 1024


class XdistWatch(Watch):
    """The limits apply to each test on its worker, and to the job as a whole only while no test is running."""

    def __init__(self, request: Request, job: Job, zygote: ZygoteHandle | None, timeout: float) -> None:
        idle_timeout = 2 * timeout + WORKER_START_SECONDS
        super().__init__(request, job, zygote, idle_timeout)
        self._cases: dict[int, _Case] = {}  # by the worker's process id

    def _handle(self, event: Event) -> None:
        if event["kind"] == EventKind.CASE_STARTED:
            self._cases[event["pid"]] = _Case(self.job, event)
        elif event["kind"] == EventKind.CASE_ENDED or event["kind"] == EventKind.WORKER_DIED:
            case = self._cases.pop(event["pid"], None)
            if case is not None:
                send(STDOUT, case.finish(event))
            self.attempt.restart_clock()
        else:
            super()._handle(event)

    def _check_peak_memory(self, event: JobExited) -> None:
        """Do nothing: the peak is some worker's, and does not say which test was running."""

    def _enforce_limits(self, snapshot: processes.Snapshot) -> None:
        for worker, case in self._cases.items():
            case.drain()
            case.attempt.enforce([worker, *snapshot.below(worker)])
        if any(processes.is_running(worker) for worker in self._cases):
            self.attempt.restart_clock()
        else:
            self.attempt.enforce_time(snapshot.below(self.keeper))


class _Case:
    """One test on one worker."""

    def __init__(self, job: Job, event: CaseStarted) -> None:
        self.attempt = Attempt(job, job["timeout"])
        self.attempt.begin(event["pid"])
        self._test = event["test"]
        self._output = os.open(event["output"], os.O_RDWR)
        os.unlink(event["output"])

    def drain(self) -> None:
        """Move what the test has printed so far from its file to its log."""
        size = os.fstat(self._output).st_size
        position = os.lseek(self._output, 0, os.SEEK_CUR)
        while position < size:
            data = os.read(self._output, _READ_BYTES)
            if not data:
                break
            self.attempt.log.add(data)
            position += len(data)
        # Keep a flood off the disk. Truncating would lose whatever the test writes meanwhile.
        if position > HEAD_BYTES + TAIL_BYTES:
            processes.libc.fallocate(self._output, _PUNCH_HOLE, ctypes.c_int64(0), ctypes.c_int64(position))

    def finish(self, event: CaseEnded | WorkerDied) -> Report:
        self.drain()
        os.close(self._output)
        report = self.attempt.report()
        report["test"] = self._test
        if event["kind"] == EventKind.WORKER_DIED:
            report["code"] = event["code"]
            return report
        report["used_gpu"] = event["used_gpu"]  # from outside, an earlier test's GPU context looks like this one's
        if event["finding"] is not None:
            report["finding"] = event["finding"]
        return report
