"""One execution of a repro, seen from outside: its output, its time and its memory."""

from __future__ import annotations

import os
import re
import signal
import time

from .. import processes
from ..channel import Message
from ..job.main import STACK_SIGNAL
from ..probe.gpu_use import uses_gpu

LOG_HEAD = 64 * 1024
LOG_TAIL = 192 * 1024
STACK_DUMP_SECONDS = 0.3
LONGEST_STRETCH = 5  # times the timeout, however busy the host


class CappedLog:
    def __init__(self) -> None:
        self._head = b""
        self._tail = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        room = LOG_HEAD - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - LOG_TAIL)
        self._dropped += excess
        del self._tail[:excess]

    def text(self) -> str:
        head, tail = self._head, bytes(self._tail)
        if self._dropped:
            # Cut at white space: half of a secret would slip past the masking.
            kept_head = head[: max(head.rfind(b"\n"), head.rfind(b" "), len(head) - 4096)]
            kept_tail = tail[min(cut for cut in (tail.find(b"\n"), tail.find(b" "), 4096) if cut >= 0) :]
            dropped = self._dropped + len(head) + len(tail) - len(kept_head) - len(kept_tail)
            head, tail = kept_head, b"\n[repromatrix: %d bytes of output left out]\n" % dropped + kept_tail
        return (head + tail).decode("utf-8", "backslashreplace")


class Attempt:
    def __init__(self, job: Message, timeout: float) -> None:
        self.job = job
        self.timeout = timeout
        self.log = CappedLog()
        self.pid = 0
        self.started = time.monotonic()
        self.stopped: str | None = None  # "timeout", "memory" or "parent"
        self.used_gpu = False
        self._waited_before = 0.0
        self._kill_at = float("inf")

    def begin(self, pid: int) -> None:
        self.pid, self.started = pid, time.monotonic()
        self._waited_before = processes.seconds_without_a_core([pid])

    def restart_clock(self) -> None:
        self.begin(self.pid)

    def enforce_time(self, tree: list[int]) -> None:
        now = time.monotonic()
        if now > self._kill_at:
            processes.send_signal(tree, signal.SIGKILL)
        elif not self.stopped and now - self.started > self.timeout:
            waited = processes.seconds_without_a_core(tree) - self._waited_before
            if now - self.started > min(self.timeout + waited, self.timeout * LONGEST_STRETCH):
                self.stopped, self._kill_at = "timeout", now + STACK_DUMP_SECONDS
                self.log.add(b"\n[repromatrix: out of time; the stack follows]\n")
                processes.send_signal([self.pid], STACK_SIGNAL)

    def enforce(self, tree: list[int]) -> None:
        self.used_gpu = self.used_gpu or (bool(self.job["gpus"]) and any(map(uses_gpu, tree)))
        if not self.stopped and processes.holds_more_than(tree, self.job["memory"]):
            self.stopped, self._kill_at = "memory", 0
        self.enforce_time(tree)

    def summary(self, **details: object) -> Message:
        seconds = time.monotonic() - self.started
        return {
            "stopped": self.stopped,
            "used_gpu": self.used_gpu,
            "seconds": seconds,
            "log": self._with_whole_paths(self.log.text()),
            **details,
        }

    def _with_whole_paths(self, log: str) -> str:
        """pytest writes paths from the working folder, a form that the host's masking would not recognise."""
        work = os.path.realpath(self.job["folder"] + "/work")
        return re.sub(r"(?<![\w./])(\.\./){3,}", lambda up: os.path.normpath(f"{work}/{up[0]}").rstrip("/") + "/", log)
