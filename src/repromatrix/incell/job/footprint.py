"""Tells the supervisor what a job touches as it runs: the project's files, and fixed ports."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..channel import EventKind, emit
from ..evidence.reads import record_reads
from ..wire import Read

if TYPE_CHECKING:
    from ..messages import Job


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

    record_reads(job["root"], job["mirror"], job["other_folders"], report_read, hidden_modules)
    sys.addaudithook(notice_bind)
