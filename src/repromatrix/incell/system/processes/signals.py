"""Ending and waking processes on Linux and macOS."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterable


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def kill(pids: Iterable[int]) -> None:
    send_signal(pids, signal.SIGKILL)


def wake(pid: int) -> None:
    send_signal([pid], signal.SIGCONT)


def status_of(code: int, output: Callable[[], str]) -> int:
    """A crash is negative already."""
    return code
