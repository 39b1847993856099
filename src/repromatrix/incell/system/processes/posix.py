"""Process trees with no /proc, as on macOS: process groups, and what `ps` says."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Container, Mapping, Sequence

from ..inspection.posix import MAXRSS_BYTES
from .family import Family
from .portable import adopt_orphans as adopt_orphans
from .portable import reap as reap
from .portable import seconds_without_a_core as seconds_without_a_core
from .signals import kill as kill
from .signals import status_of as status_of
from .signals import wake as wake

_PS = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "rss="]
_KILOBYTE = 1024
# Its input closes when the supervisor dies, however it dies.
_WATCHER = 'read -r _; kill -s KILL -- "-$0"'


class Snapshot(Family):
    """It is empty where `ps` does not work."""

    def __init__(self) -> None:
        super().__init__()
        self.groups: dict[int, int] = {}
        self.resident_bytes: dict[int, int] = {}
        with contextlib.suppress(OSError), subprocess.Popen(_PS, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ps:
            for row in ps.communicate()[0].splitlines():
                pid, parent, group, kilobytes = map(int, row.split())
                if pid not in (0, ps.pid):  # macOS lists the kernel as its own child
                    self.add(pid, parent)
                    self.groups[pid] = group
                    self.resident_bytes[pid] = kilobytes * _KILOBYTE


class Group:
    """A process, and all that it starts. One that leaves the process group is held once a snapshot has seen it."""

    def __init__(self, command: Sequence[str], environ: Mapping[str, str], folder: str, output: int) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environ,
            cwd=folder,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._groups = {self.pid}
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def members(self, snapshot: Snapshot) -> list[int]:
        pids = {pid for pid, group in snapshot.groups.items() if group in self._groups}
        for pid in list(pids):
            pids.update(snapshot.below(pid))
        self._groups = {self.pid, *(snapshot.groups[pid] for pid in pids)}
        return list({self.pid, *pids})

    def ending(self) -> tuple[int, int] | None:
        """Return the first process's exit code and peak memory, once it has ended."""
        pid, status, usage = os.wait4(self.pid, os.WNOHANG)
        if not pid:
            return None
        self._process.returncode = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self._process.returncode, usage.ru_maxrss * MAXRSS_BYTES

    def close(self) -> None:
        """Kill all that is left."""
        self.members(Snapshot())
        kill(-group for group in self._groups)
        with self._watcher:
            self._watcher.kill()


def has_children() -> bool:
    return bool(Snapshot().below(os.getpid()))


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def kill_below(pid: int, spare: Container[int] = (), patience: float = 0) -> None:
    kill(Snapshot().below(pid, spare))


def holds_more_than(pids: list[int], limit: int) -> bool:
    sizes = Snapshot().resident_bytes
    return sum(sizes.get(pid, 0) for pid in pids) > limit
