"""The portable path's files, on Windows."""

from __future__ import annotations

import _winapi
import io
import msvcrt
import os
import sys
from ctypes import byref, wintypes

from ..win32 import checked, closing, kernel32
from .files import JobFiles
from .files import answer_to as answer_to
from .files import wait_for as wait_for
from .names import READ_BYTES

_APPEND_DATA = 0x4  # with this right alone each write is whole, which the C runtime's O_APPEND does not promise
_SYNCHRONIZE = 0x100000
_SHARED_WITH_ALL = 0x7
_OUTPUT_BYTES = 2**20  # the usual 4 KB would make a job wait for each poll


def append(path: str, data: bytes) -> None:
    rights = _APPEND_DATA | _SYNCHRONIZE
    with closing(kernel32.CreateFileW(path, rights, _SHARED_WITH_ALL, None, _winapi.OPEN_EXISTING, 0, None)) as file:
        checked(kernel32.WriteFile(file, data, len(data), byref(wintypes.DWORD()), None))


def print_in_utf_8() -> None:
    """As to a console. A variable would also reach the job's children, whose pipes must keep the code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def stop_blocking(descriptor: int) -> None:
    """`read_waiting` looks before it reads."""


def read_waiting(descriptor: int) -> bytes | None:
    """Return what a pipe holds: None if nothing yet, and no bytes once it has closed."""
    try:
        waiting = _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]
    except BrokenPipeError:
        return b""
    return os.read(descriptor, READ_BYTES) if waiting else None


class JobPipes(JobFiles):
    def __init__(self, folder: str) -> None:
        ours, jobs = _winapi.CreatePipe(None, _OUTPUT_BYTES)
        super().__init__(folder, (msvcrt.open_osfhandle(ours, os.O_RDONLY), msvcrt.open_osfhandle(jobs, os.O_WRONLY)))

    def read_output(self) -> bytes | None:
        return read_waiting(self._output)
