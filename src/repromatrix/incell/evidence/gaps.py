"""Notices a repro that looks for what its copy of the project lacks. Its result would say nothing of the stack."""

from __future__ import annotations

import genericpath
import os
import sys
import threading
from collections.abc import Callable, Iterable
from importlib.machinery import PathFinder
from os import fsdecode, sep
from os.path import abspath, lexists, normcase
from typing import TYPE_CHECKING, Any

from ..mirror import copy_of_project, drive_of_project
from .callers import is_called_by_searcher
from .probes import watch_probes

if TYPE_CHECKING:
    from ..messages import Job

_LISTINGS = ("os.listdir", "os.scandir")
_OPENINGS = ("open", "ctypes.dlopen", "sqlite3.connect", "os.chdir")


def watch_gaps(job: Job, report: Callable[[str], None]) -> None:
    """From here on, report the real path of each."""
    gaps = _Gaps(job, report)
    search = vars(PathFinder)["find_spec"].__func__

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LISTINGS or event in _OPENINGS:
            gaps.notice(arguments[0], is_listed=event in _LISTINGS)

    def find_spec(cls: type, fullname: str, path: Iterable[str] | None = None, target: object = None) -> Any:
        gaps.notice_import(fullname.rpartition(".")[2], sys.path if path is None else path)
        return search(cls, fullname, path, target)

    for name in ("exists", "isdir", "isfile"):  # Windows has its own, which do not call os.stat
        setattr(os.path, name, getattr(genericpath, name))
    watch_probes(lambda path, dir_fd, succeeded: gaps.notice(path))
    PathFinder.find_spec = classmethod(find_spec)  # type: ignore[method-assign, assignment]
    sys.addaudithook(audit)


class _Gaps:
    def __init__(self, job: Job, report: Callable[[str], None]) -> None:
        self._report = report
        self._drive = drive_of_project(job)
        self._mirror = _as_a_prefix(job["mirror"])
        self._copy = _as_a_prefix(copy_of_project(job))
        self._gaps = tuple(map(_as_a_prefix, job["gaps"]))
        self._thread = threading.local()

    def notice_import(self, name: str, folders: Iterable[object]) -> None:
        for folder in folders:
            if isinstance(folder, str) and normcase(abspath(folder)).startswith(self._mirror):
                for entry in (name, f"{name}.py"):
                    self.notice(os.path.join(folder, entry), is_imported=True)

    def notice(self, argument: object, *, is_listed: bool = False, is_imported: bool = False) -> None:
        if getattr(self._thread, "is_busy", False) or not isinstance(argument, (str, bytes, os.PathLike)):
            return
        self._thread.is_busy = True
        try:
            path = abspath(fsdecode(argument))
            real = self._drive + sep + path[len(self._mirror) :]
            if self._is_lacking(path, real, is_listed) and (is_imported or not is_called_by_searcher()):
                self._report(real)
        except Exception:  # an argument that is no path, which the real call refuses in its own words
            pass
        finally:
            self._thread.is_busy = False

    def _is_lacking(self, path: str, real: str, is_listed: bool) -> bool:
        prefix = _as_a_prefix(path)
        if prefix.startswith(self._copy):
            return prefix.startswith(self._gaps) and lexists(real)
        return prefix.startswith(self._mirror) and lexists(real) and (is_listed or not lexists(path))


def _as_a_prefix(path: str) -> str:
    return normcase(path).rstrip(sep) + sep
