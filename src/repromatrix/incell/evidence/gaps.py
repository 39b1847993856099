"""Notices a repro that looks for what its copy of the project lacks. Its result would say nothing of the stack."""

from __future__ import annotations

import genericpath
import os
import sys
import threading
from collections.abc import Callable
from os import fsdecode, sep
from os.path import abspath, lexists
from typing import TYPE_CHECKING, Any

from ..mirror import copy_of_project, drive_of_project, unmirrored
from .callers import is_called_by_searcher
from .probes import watch_probes

if TYPE_CHECKING:
    from ..messages import Job

_LISTINGS = ("os.listdir", "os.scandir")
_OPENINGS = ("open", "ctypes.dlopen", "sqlite3.connect", "os.chdir")


def watch_gaps(job: Job, report: Callable[[str], None]) -> None:
    """From here on, report the real path of each."""
    mirror = job["mirror"] + sep
    copy = os.path.join(copy_of_project(job), "")
    gaps = tuple(gap + sep for gap in job["gaps"])
    drive = drive_of_project(job)
    thread = threading.local()

    def is_lacking(path: str, real: str, is_listed: bool) -> bool:
        if (path + sep).startswith(copy):
            return (path + sep).startswith(gaps) and lexists(real)
        return path.startswith(mirror) and lexists(real) and (is_listed or not lexists(path))

    def notice(argument: Any, *, is_listed: bool = False) -> None:
        if getattr(thread, "is_busy", False) or not isinstance(argument, (str, bytes, os.PathLike)):
            return
        thread.is_busy = True
        try:
            path = abspath(fsdecode(argument))
            real = drive + unmirrored(path, job["mirror"])
            if is_lacking(path, real, is_listed) and not is_called_by_searcher():
                report(real)
        except Exception:  # an argument that is no path, which the real call refuses in its own words
            pass
        finally:
            thread.is_busy = False

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LISTINGS or event in _OPENINGS:
            notice(arguments[0], is_listed=event in _LISTINGS)

    for name in ("exists", "isdir", "isfile"):  # Windows has its own, which do not call os.stat
        setattr(os.path, name, getattr(genericpath, name))
    watch_probes(lambda path, dir_fd, _: notice(path) if dir_fd is None else None)
    sys.addaudithook(audit)
