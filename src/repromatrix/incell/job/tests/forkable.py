"""Whether a fork of this process, which has just collected a file, would equal a new process that collected it."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from typing import Any

from ...channel import STDERR
from ...probe.files import read_text
from ...system import processes

_HARMLESS_FILES = ("/dev/null", "/dev/urandom", "/dev/random")
_TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)


def why_unforkable() -> str | None:
    """Return what collecting did that a fork would lose, or share with the other forks."""
    if threading.active_count() > 1:
        return "started a thread"
    if processes.has_children():
        return "started a process"
    opened = _open_file()
    if opened:
        return f"left {opened} open"  # this includes a GPU's device files
    if " rw-s " in read_text("/proc/self/maps"):
        return "mapped shared memory"
    if any(signal.getitimer(timer)[0] for timer in _TIMERS):
        return "set a timer"
    if _a_fork_cannot_use_cuda():
        return "asked torch about CUDA"
    # Counted after that fork, for which a BLAS library has stopped its own threads. OpenMP's stay, and hang a fork.
    if len(os.listdir("/proc/self/task")) > 1:
        return "started native threads"
    return None


def _open_file() -> str | None:
    our_output = os.readlink(f"/proc/self/fd/{STDERR}")
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own descriptor is closed by now
            target = os.readlink(f"/proc/self/fd/{descriptor}")
            if target != our_output and target not in _HARMLESS_FILES:
                return target
    return None


def _a_fork_cannot_use_cuda() -> bool:
    """Ask a fork. After `torch.cuda.is_available()`, torch refuses CUDA in one, even where there is no GPU."""
    child = os.fork()
    if not child:
        try:
            torch: Any = sys.modules["torch"]
            os._exit(int(torch.cuda._is_in_bad_fork()))
        finally:
            os._exit(0)
    _, status = os.waitpid(child, 0)
    return status != 0
