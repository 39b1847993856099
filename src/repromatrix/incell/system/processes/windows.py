"""Process trees on Windows: job objects."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from ctypes import byref, sizeof, wintypes

from ...wire import WINDOWS_ABORT
from ..win32 import checked, closing, kernel32, memory_of, opened_process
from .family import Family
from .portable import adopt_orphans as adopt_orphans
from .portable import reap as reap
from .portable import seconds_without_a_core as seconds_without_a_core

_KILLED = 0xC000013A  # STATUS_CONTROL_C_EXIT. A process that is ended by closing its job would exit 0.
_ERROR_STATUSES = range(0xC0000000, 0xD0000000)
_OTHER_FATAL_STATUSES = (WINDOWS_ABORT, 0x80000003, 0xE06D7363)  # a breakpoint, and a C++ exception
_EXIT_OF_ABORT = 3
_WORDS_OF_ABORT = "Fatal Python error: Aborted"  # faulthandler's
_STILL_ACTIVE = 259

_CREATE_SUSPENDED = 0x4
_NO_DIALOGS = 0x8003  # SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX and SEM_NOOPENFILEERRORBOX
_SNAPSHOT_OF_PROCESSES = 0x2
_TERMINATE = 0x1
_SET_QUOTA = 0x100
_SUSPEND_RESUME = 0x800
_KILL_ON_CLOSE = 0x2000
_PROCESS_ID_LIST = 3
_EXTENDED_LIMITS = 9
_MOST_MEMBERS = 4096
_LONGEST_END_SECONDS = 5
_POLL_SECONDS = 0.005


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on a 64-bit system."""

    _fields_ = (("time_limits", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("the_rest", ctypes.c_uint64 * 15))


class _Members(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (("assigned", wintypes.DWORD), ("listed", wintypes.DWORD), ("pids", ctypes.c_size_t * _MOST_MEMBERS))


class _Entry(ctypes.Structure):
    """PROCESSENTRY32W."""

    _fields_ = (
        ("size", wintypes.DWORD),
        ("usage", wintypes.DWORD),
        ("pid", wintypes.DWORD),
        ("heap", ctypes.c_size_t),
        ("module", wintypes.DWORD),
        ("threads", wintypes.DWORD),
        ("parent", wintypes.DWORD),
        ("priority", wintypes.LONG),
        ("flags", wintypes.DWORD),
        ("program", wintypes.WCHAR * wintypes.MAX_PATH),
    )


class Snapshot(Family):
    def __init__(self) -> None:
        super().__init__()
        entry = _Entry(sizeof(_Entry))
        with closing(kernel32.CreateToolhelp32Snapshot(_SNAPSHOT_OF_PROCESSES, 0)) as listing:
            has_more = kernel32.Process32FirstW(listing, byref(entry))
            while has_more:
                self.add(entry.pid, entry.parent)
                has_more = kernel32.Process32NextW(listing, byref(entry))

    def children_of(self, pid: int) -> list[int]:
        """An orphan keeps its parent's id, which a later process may have been given."""
        children = super().children_of(pid)
        born = _birth_of(pid) if children else 0
        return [child for child in children if 0 < born <= _birth_of(child)]


class Group:
    """A process, and all that it starts. They all end when the supervisor does, since that closes the job."""

    def __init__(self, command: Sequence[str], environ: Mapping[str, str], folder: str, output: int) -> None:
        self._job = checked(kernel32.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_CLOSE)
        checked(kernel32.SetInformationJobObject(self._job, _EXTENDED_LIMITS, byref(limits), sizeof(limits)))
        kernel32.SetErrorMode(_NO_DIALOGS)  # it is inherited, so no crash waits for a click
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environ,
            cwd=folder,
            creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
        )
        self.pid = self._process.pid
        try:
            with opened_process(self.pid, _TERMINATE | _SET_QUOTA | _SUSPEND_RESUME) as process:
                checked(kernel32.AssignProcessToJobObject(self._job, process))
                ctypes.WinDLL("ntdll").NtResumeProcess(process)  # Popen has closed the handle of its thread
        except OSError:
            self._process.kill()
            raise

    def members(self, snapshot: Snapshot | None = None) -> list[int]:
        members = _Members()
        kernel32.QueryInformationJobObject(self._job, _PROCESS_ID_LIST, byref(members), sizeof(members), None)
        return list(members.pids[: members.listed])

    def ending(self) -> tuple[int, int] | None:
        """Return the first process's exit code, once it has ended, and no peak memory: it is only a launcher."""
        code = self._process.poll()
        return None if code is None else (code, 0)

    def close(self) -> None:
        """Kill all that is left, and wait, since no file can be removed while one of them has it open."""
        kernel32.TerminateJobObject(self._job, wintypes.UINT(_KILLED))
        deadline = time.monotonic() + _LONGEST_END_SECONDS
        while self.members() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        kernel32.CloseHandle(self._job)


def _birth_of(pid: int) -> int:
    """Return 0 for a process that is gone, or another user's."""
    created, *others = (ctypes.c_uint64() for _ in range(4))
    with contextlib.suppress(OSError), opened_process(pid) as process:
        kernel32.GetProcessTimes(process, byref(created), *map(byref, others))
    return created.value


def has_children() -> bool:
    return bool(Snapshot().below(os.getpid()))


def is_running(pid: int) -> bool:
    code = wintypes.DWORD()
    with contextlib.suppress(OSError), opened_process(pid) as process:
        kernel32.GetExitCodeProcess(process, byref(code))
    return code.value == _STILL_ACTIVE


def kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError), opened_process(pid, _TERMINATE) as process:
            kernel32.TerminateProcess(process, wintypes.UINT(_KILLED))


def wake(pid: int) -> None:
    """No signal suspends a process here."""


def kill_below(pid: int, spare: Container[int] = (), patience: float = 0) -> None:
    kill(Snapshot().below(pid, spare))


def holds_more_than(pids: list[int], limit: int) -> bool:
    """A job's own limit would count what is committed, of which CUDA takes much that it never touches."""
    held = 0
    for pid in pids:
        with contextlib.suppress(OSError), opened_process(pid) as process:
            held += memory_of(process).working_set
    return held > limit


def status_of(code: int, output: Callable[[], str]) -> int:
    """Return an exit code as the wire has it, where a crash is negative."""
    if code in _ERROR_STATUSES or code in _OTHER_FATAL_STATUSES:
        return -code
    if code == _EXIT_OF_ABORT and _WORDS_OF_ABORT in output():  # by its code alone, it might be `sys.exit(3)`
        return -WINDOWS_ABORT
    return code
