"""With /proc, and a signal that no repro is likely to use."""

from __future__ import annotations

import contextlib
import os
import signal

from ...probe.gpu_use import uses_gpu as uses_gpu
from . import posix
from .posix import use_of_children as use_of_children

_STACK_SIGNAL = signal.SIGRTMIN + 7
_RESET_PEAK = "5"  # see proc_pid_clear_refs(5)
_KIB = 1024


def enable_stack_dumps(descriptor: int = posix.STDERR) -> None:
    posix.enable_stack_dumps(descriptor, _STACK_SIGNAL)


def request_stack(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, _STACK_SIGNAL)


def reset_peak_memory() -> None:
    with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:  # a sandbox may not have it
        file.write(_RESET_PEAK)


def memory() -> tuple[int, int]:
    """Return the bytes that are held, and their peak. Mapped files do not count: torch's code is paged in late."""
    with open("/proc/self/status", errors="replace") as file:
        rows = [line.split() for line in file if line.endswith("kB\n")]
    sizes = {row[0].rstrip(":"): int(row[1]) * _KIB for row in rows}
    peak = sizes.get("VmHWM") or posix.memory()[1]  # gVisor has only this
    files = sizes.get("RssFile", 0)
    return sizes["VmRSS"] - files, peak - files
