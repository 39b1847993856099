"""Windows' own calls. A cell has only the standard library, so they go through ctypes."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import wintypes
from typing import Any

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)

_INVALID_HANDLE = ctypes.c_void_p(-1).value
_QUERY_LIMITED_INFORMATION = 0x1000


class Handle(ctypes.c_void_p):
    """ctypes would turn a plain pointer into an int, and cut that to 32 bits in the next call."""


for _name in (
    "CreateEventW",
    "CreateFileW",
    "CreateJobObjectW",
    "CreateToolhelp32Snapshot",
    "GetCurrentProcess",
    "GetModuleHandleW",
    "OpenEventW",
    "OpenProcess",
):
    getattr(kernel32, _name).restype = Handle


class MemoryCounters(ctypes.Structure):
    """PROCESS_MEMORY_COUNTERS."""

    _fields_ = (
        ("size", wintypes.DWORD),
        ("page_faults", wintypes.DWORD),
        ("peak_working_set", ctypes.c_size_t),
        ("working_set", ctypes.c_size_t),
        ("pools_and_page_file", ctypes.c_size_t * 6),
    )


def checked(result: Any) -> Any:
    """Return a call's result, or raise OSError if it says that the call failed."""
    if not result or getattr(result, "value", None) == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextlib.contextmanager
def closing(handle: Handle) -> Iterator[Handle]:
    checked(handle)
    try:
        yield handle
    finally:
        kernel32.CloseHandle(handle)


def opened_process(pid: int, rights: int = 0) -> contextlib.AbstractContextManager[Handle]:
    return closing(kernel32.OpenProcess(rights | _QUERY_LIMITED_INFORMATION, False, pid))


def memory_of(process: Handle) -> MemoryCounters:
    counters = MemoryCounters(ctypes.sizeof(MemoryCounters))
    checked(kernel32.K32GetProcessMemoryInfo(process, ctypes.byref(counters), counters.size))
    return counters
