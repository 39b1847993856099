"""One execution of a repro, seen from outside: its output, its time and its memory."""

from __future__ import annotations

import math
import os
import re
import signal
import time
from typing import TYPE_CHECKING

from .. import processes
from ..job.stack_dumps import STACK_SIGNAL
from ..probe.gpu_use import uses_gpu
from ..wire import Report, StopReason
from .capped_log import CappedLog
from .job_folder import working_folder

if TYPE_CHECKING:
    from ..messages import Job

STACK_DUMP_SECONDS = 0.3
LONGEST_STRETCH = 5  # times the timeout, however busy the host
_WAY_OUT_OF_SCRATCH = re.compile(r"(?<![\w./])(\.\./){3,}")  # the ../../../ of ../../../home/me/bug.py


class Attempt:
    def __init__(self, job: Job, timeout: float) -> None:
        self.log = CappedLog()
        self.stopped: StopReason | None = None
        self.used_gpu = False
        self._job = job
        self._timeout = timeout
        self._pid = 0
        self._started_at = time.monotonic()
        self._waited_before = 0.0
        self._kill_at = math.inf

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started_at

    def begin(self, pid: int) -> None:
        self._pid = pid
        self.restart_clock()

    def restart_clock(self) -> None:
        self._started_at = time.monotonic()
        self._waited_before = processes.seconds_without_a_core([self._pid])

    def enforce(self, tree: list[int]) -> None:
        """Hold the repro's processes to both limits, and note whether they use a GPU."""
        if self._job["gpus"] and not self.used_gpu:
            self.used_gpu = any(uses_gpu(pid) for pid in tree)
        if not self.stopped and processes.holds_more_than(tree, self._job["memory"]):
            self.stopped = StopReason.MEMORY
            self._kill_at = -math.inf
        self.enforce_time(tree)

    def enforce_time(self, tree: list[int]) -> None:
        """Ask a repro that is out of time for its stack, and kill it at a later call."""
        now = time.monotonic()
        if now > self._kill_at:
            processes.send_signal(tree, signal.SIGKILL)
        elif not self.stopped and self._is_out_of_time(tree):
            self.stopped = StopReason.TIMEOUT
            self._kill_at = now + STACK_DUMP_SECONDS
            self.log.add(b"\n[repromatrix: out of time; the stack follows]\n")
            processes.send_signal([self._pid], STACK_SIGNAL)

    def _is_out_of_time(self, tree: list[int]) -> bool:
        """Whether the time is up. Waiting for a core on a busy host does not count."""
        seconds = self.seconds
        if seconds <= self._timeout:
            return False
        waited = processes.seconds_without_a_core(tree) - self._waited_before
        return seconds > min(self._timeout + waited, self._timeout * LONGEST_STRETCH)

    def report(self) -> Report:
        return {
            "job": self._job["id"],
            "stopped": self.stopped,
            "used_gpu": self.used_gpu,
            "seconds": self.seconds,
            "log": _with_absolute_paths(self.log.text(), working_folder(self._job)),
        }


def _with_absolute_paths(log: str, work: str) -> str:
    """Rewrite the paths that pytest gives from the working folder, which the host's masking would not recognise."""
    real_work = os.path.realpath(work)

    def resolve(way_out: re.Match[str]) -> str:
        folder = os.path.normpath(f"{real_work}/{way_out[0]}")
        return folder.rstrip("/") + "/"

    return _WAY_OUT_OF_SCRATCH.sub(resolve, log)
