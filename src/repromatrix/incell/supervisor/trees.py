"""One job's processes, held together by a keeper on Linux, and elsewhere by the supervisor itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from ..channel import EventKind, emit
from ..mirror import copy_of_project
from ..system import processes

if TYPE_CHECKING:
    from ..messages import Job


class Tree(Protocol):
    pid: int  # of the process at its top

    def members(self, snapshot: processes.Snapshot) -> list[int]: ...

    def follow(self) -> None:
        """See to it that JOB_EXITED is sent, once the job has ended and nothing is left of it."""

    def is_held(self) -> bool:
        """Whether JOB_EXITED can still come."""

    def kill(self) -> None: ...


class KeptTree:
    def __init__(self, keeper: int) -> None:
        self.pid = keeper

    def members(self, snapshot: processes.Snapshot) -> list[int]:
        return snapshot.below(self.pid)

    def follow(self) -> None:
        """The keeper does."""

    def is_held(self) -> bool:
        return processes.is_running(self.pid)

    def kill(self) -> None:
        processes.kill_below(self.pid, patience=0.1)


class SpawnedTree:
    """It sends the events that a keeper would."""

    def __init__(self, job: Job, command: list[str], environ: dict[str, str], pipes: Any) -> None:
        self._job = job
        start: Any = processes.Group  # type: ignore[attr-defined]  # the types are Linux's
        self._group = start(command, environ, copy_of_project(job), pipes.jobs_output)
        self._is_closed = False
        self.pid: int = self._group.pid
        emit(job, {"kind": EventKind.JOB_STARTED, "pid": self.pid})

    def members(self, snapshot: processes.Snapshot) -> list[int]:
        return [] if self._is_closed else self._group.members(snapshot)

    def follow(self) -> None:
        if not self._is_closed and (ending := self._group.ending()):
            self.kill()
            code, peak_memory = ending
            emit(self._job, {"kind": EventKind.JOB_EXITED, "code": code, "peak_memory": peak_memory})

    def is_held(self) -> bool:
        return True

    def kill(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._group.close()
