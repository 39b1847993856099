"""Process trees, as /proc shows them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Container

from .family import Family
from .signals import kill as kill
from .signals import status_of as status_of
from .signals import wake as wake

KILOBYTE = 1024
libc = ctypes.CDLL(None)

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_BETWEEN_KILLS = 0.005
_NANOSECONDS_PER_SECOND = 1e9
# Places in /proc/PID/stat, counted from after the program's name, and in /proc/PID/schedstat. See proc(5).
_STAT_STATE = 0
_STAT_PARENT = 1
_STAT_THREADS = 17
_SCHEDSTAT_WAITING = 1
_ENDED_STATES = (b"Z", b"X")


def adopt_orphans() -> None:
    """Keep every descendant in this process's tree, however it detaches."""
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class Snapshot(Family):
    def __init__(self) -> None:
        super().__init__()
        for name in os.listdir("/proc"):
            if not name.isdigit():
                continue
            pid = int(name)
            parent = _live_parent(pid)
            if parent is not None:
                self.add(pid, parent)


def is_running(pid: int) -> bool:
    return _live_parent(pid) is not None


def _live_parent(pid: int) -> int | None:
    """Return the parent of a process that still runs."""
    _, _, after_name = _read(f"/proc/{pid}/stat").rpartition(b")")
    fields = after_name.split()
    if not fields:
        return None
    # A main thread may end before the others, and the process then looks like a zombie.
    if fields[_STAT_STATE] in _ENDED_STATES and int(fields[_STAT_THREADS]) <= 1:
        return None
    return int(fields[_STAT_PARENT])


def kill_below(pid: int, spare: Container[int] = (), patience: float = 5) -> None:
    """Kill a process's descendants. After `patience` seconds, give up on one that is stuck in the kernel."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:  # a process may fork while it is being killed
        victims = Snapshot().below(pid, spare)
        if not victims:
            return
        kill(victims)
        time.sleep(_SECONDS_BETWEEN_KILLS)


def reap() -> None:
    """Collect every child that has ended."""
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, _ = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return


def holds_more_than(pids: list[int], limit: int) -> bool:
    """Whether the processes together hold more than `limit` bytes of memory."""
    resident = {pid: _size_in(f"/proc/{pid}/status", b"VmRSS:") for pid in pids}
    if sum(resident.values()) <= limit:
        return False
    # Resident sizes are cheap, but count a shared page once for each process. Proportional sizes confirm them.
    proportional = 0
    for pid in pids:
        proportional += _size_in(f"/proc/{pid}/smaps_rollup", b"Pss:") or resident[pid]
    return proportional > limit or max(resident.values()) > limit


def seconds_without_a_core(pids: list[int]) -> float:
    """Return the longest that any of the processes was ready to run while other work had the cores."""
    longest = 0
    for pid in pids:
        fields = _read(f"/proc/{pid}/schedstat").split()
        if fields:
            longest = max(longest, int(fields[_SCHEDSTAT_WAITING]))
    return longest / _NANOSECONDS_PER_SECOND


def _size_in(path: str, label: bytes) -> int:
    """Return the bytes on a line such as "VmRSS: 1234 kB", or 0 if there is none."""
    for line in _read(path).splitlines():
        if line.startswith(label):
            _, kilobytes, *_ = line.split()
            return int(kilobytes) * KILOBYTE
    return 0


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
