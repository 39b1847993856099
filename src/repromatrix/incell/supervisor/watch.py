"""Follows one job from its start to the message that tells the host how it ended."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import signal
import time
from typing import Callable

from .. import processes
from ..channel import Message, Reader
from ..workspace import make_job_folder
from .attempt import LOG_HEAD, LOG_TAIL, Attempt

PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
READS_PER_TURN = 32  # a flood of output must not starve the other jobs
STUCK_SECONDS = 20  # past this, a killed process is held by the kernel, as on a wedged GPU


class Watch:
    def __init__(self, job: Message, timeout: float, tell_host: Callable[[Message], None]) -> None:
        make_job_folder(job["folder"], job["root"])
        self.job = job
        self.attempt = Attempt(job, timeout)
        self.keeper = 0
        self.refresh: str | None = None  # why the fork was abandoned
        self.ended = False
        self.events = Reader(self._make_pipe("events"))
        self.output = self._make_pipe("output")
        self._tell_host = tell_host
        self._details: Message = {}
        self._stopped_at: float | None = None

    def read(self) -> None:
        for event in self.events.take():
            self.handle(event.pop("event"), event)
        with contextlib.suppress(BlockingIOError):
            for _ in range(READS_PER_TURN):
                self.attempt.log.add(os.read(self.output, 1 << 16))

    def handle(self, name: str, event: Message) -> None:
        if name == "kept":
            self.keeper = event["pid"]
        elif name == "started":
            self.attempt.begin(event["pid"])
        elif name == "gpu":
            self.attempt.used_gpu = True
        elif name == "refresh":
            self.refresh = event["reason"]
            processes.kill_below(self.keeper)
        elif name == "exit":
            if event["peak"] > self.job["memory"] and not self.attempt.stopped:
                self.attempt.stopped = "memory"
            self._details["code"], self.ended = event["code"], True
        elif name == "began":
            self._details["began"] = True
        elif name == "selected":
            self._details.setdefault("selected", event["count"])
        elif name == "returned":
            self._details.setdefault("pytest_status", event["status"])
        else:
            self._details.setdefault(name, event)

    def enforce(self, snapshot: processes.Snapshot) -> None:
        if not self.keeper or self.ended:
            return
        if processes.live_parent(self.keeper) is None:
            self.read()  # it may have ended in good order a moment ago
            if not self.ended:
                self.attempt.stopped, self.ended = "parent", True
            return
        self.enforce_limits(snapshot)
        if self.attempt.stopped:
            processes.send_signal([self.keeper], signal.SIGCONT)
            self._stopped_at = self._stopped_at or time.monotonic()
            self.ended = time.monotonic() - self._stopped_at > STUCK_SECONDS

    def enforce_limits(self, snapshot: processes.Snapshot) -> None:
        self.attempt.enforce(snapshot.below(self.keeper))

    def report(self, **details: object) -> None:
        self.read()
        self._tell_host(self.attempt.summary(**self._details, **details, job=self.job["id"], ended=True))

    def close(self) -> None:
        os.close(self.events.descriptor)
        os.close(self.output)
        shutil.rmtree(self.job["folder"], ignore_errors=True)

    def _make_pipe(self, name: str) -> int:
        path = os.path.join(self.job["folder"], name)
        os.mkfifo(path)
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)


class XdistWatch(Watch):
    """The limits apply to each test on its worker, and to the job as a whole only while no test is running."""

    def __init__(self, job: Message, timeout: float, tell_host: Callable[[Message], None]) -> None:
        super().__init__(job, timeout * 2 + 60, tell_host)
        self._cases: dict[int, _Case] = {}

    def handle(self, name: str, event: Message) -> None:
        if name == "case-started":
            self._cases[event["pid"]] = _Case(self.job, event)
        elif name in ("case-ended", "worker-died"):
            case = self._cases.pop(event.pop("pid"), None)
            if case:
                case.drain()
                os.close(case.output)
                self._tell_host(case.summary(**event, job=self.job["id"], test=case.test))
            self.attempt.restart_clock()
        elif name == "exit":
            super().handle(name, {**event, "peak": 0})
        else:
            super().handle(name, event)

    def enforce_limits(self, snapshot: processes.Snapshot) -> None:
        for pid, case in self._cases.items():
            case.drain()
            case.enforce([pid, *snapshot.below(pid)])
        if all(processes.live_parent(pid) is None for pid in self._cases):
            self.attempt.enforce_time(snapshot.below(self.keeper))
        else:
            self.attempt.restart_clock()


class _Case(Attempt):
    def __init__(self, job: Message, event: Message) -> None:
        super().__init__(job, job["timeout"])
        self.begin(event["pid"])
        self.test = event["test"]
        self.output = os.open(event["output"], os.O_RDWR)
        os.unlink(event["output"])

    def drain(self) -> None:
        size, position = os.fstat(self.output).st_size, os.lseek(self.output, 0, os.SEEK_CUR)
        while position < size and (data := os.read(self.output, 1 << 20)):
            self.log.add(data)
            position += len(data)
        # Keeps a flood off the disk. Truncating would lose whatever the test writes meanwhile.
        if position > LOG_HEAD + LOG_TAIL:
            processes.libc.fallocate(self.output, PUNCH_HOLE, ctypes.c_int64(0), ctypes.c_int64(position))
