"""Process trees, as /proc shows them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Iterable

PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Keeps every descendant in this process's tree, however it detaches."""
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class Snapshot:
    """The live processes at one moment."""

    def __init__(self) -> None:
        self.children: dict[int, list[int]] = {}
        for name in os.listdir("/proc"):
            parent = live_parent(int(name)) if name.isdigit() else None
            if parent is not None:
                self.children.setdefault(parent, []).append(int(name))

    def below(self, pid: int, spare: Iterable[int] = ()) -> list[int]:
        found = [child for child in self.children.get(pid, []) if child not in spare]
        for child in found:
            found.extend(self.children.get(child, []))
        return found


def live_parent(pid: int) -> int | None:
    """The parent of a process that still runs."""
    stat = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not stat or (stat[0] in b"ZX" and int(stat[17]) <= 1):  # a main thread may end before the others
        return None
    return int(stat[1])


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def kill_below(pid: int, spare: Iterable[int] = (), patience: float = 5) -> None:
    """Repeats, as a process may fork while it is being killed. Gives up on one that is stuck in the kernel."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        victims = Snapshot().below(pid, spare)
        if not victims:
            return
        send_signal(victims, signal.SIGKILL)
        time.sleep(0.005)


def reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def holds_more_than(pids: list[int], limit: int) -> bool:
    """Resident sizes are cheap but count shared pages once for each process, so proportional ones confirm them."""
    resident = {pid: _kilobytes(f"/proc/{pid}/status", b"VmRSS:") for pid in pids}
    if sum(resident.values()) * 1024 <= limit:
        return False
    shares = sum(_kilobytes(f"/proc/{pid}/smaps_rollup", b"Pss:") or resident[pid] for pid in pids)
    return max(shares, *resident.values()) * 1024 > limit


def seconds_without_a_core(pids: list[int]) -> float:
    """The longest that one of these was ready to run while other work had the cores."""
    counters = [_read(f"/proc/{pid}/schedstat").split() for pid in pids]
    return max((int(fields[1]) / 1e9 for fields in counters if fields), default=0.0)


def _kilobytes(path: str, label: bytes) -> int:
    return next((int(line.split()[1]) for line in _read(path).splitlines() if line.startswith(label)), 0)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
