"""Tells the supervisor what a job touches as it runs: the project's files, and fixed ports."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .. import FOLDER
from ..channel import EventKind, emit
from ..system import HAS_SYMLINKS, PORTABLE
from ..wire import Outcome, Read
from ..zygote.origins import is_library, is_standard
from .ending import overrule

if not HAS_SYMLINKS:
    from ..evidence.gaps import watch_gaps
if not PORTABLE:
    from ..evidence.reads import record_reads

if TYPE_CHECKING:
    from ..messages import Job

_STARTS_A_PROGRAM = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"})


def report_footprint(job: Job, hidden_modules: Iterable[str] = ()) -> None:
    def report_read(how: Read, path: str) -> None:
        emit(job, {"kind": EventKind.READ, "how": how, "path": path})

    def notice_bind(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "socket.bind":
            return
        _socket, address = arguments
        port = address[1] if isinstance(address, tuple) and len(address) > 1 else None
        if isinstance(port, int) and port:  # 0 lets the kernel choose a free one
            with contextlib.suppress(OSError):  # the repro may have run out of descriptors
                emit(job, {"kind": EventKind.PORT_BOUND, "pid": os.getpid(), "port": port})

    def notice_program(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_A_PROGRAM and _is_started_by_user():
            with contextlib.suppress(OSError):
                report_read(Read.UNSEEN, "")

    def report_gap(path: str) -> None:
        message = (
            f"it looked for {path}, which its copy of the project lacks. Put that in the project, or run from above it"
        )
        overrule(job, {"outcome": Outcome.ERROR, "message": message})

    if not HAS_SYMLINKS:
        watch_gaps(job, report_gap)
    if not PORTABLE:  # there, every file of the project counts as read
        record_reads(job["root"], job["mirror"], job["other_folders"], report_read, hidden_modules)
    sys.addaudithook(notice_bind)
    sys.addaudithook(notice_program)


def _is_started_by_user() -> bool:
    """Whether the nearest caller outside the standard library is the user's. torch's own programs read no project."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(("<frozen", FOLDER)) and not is_standard(file):
            return not is_library(file)
    return False
