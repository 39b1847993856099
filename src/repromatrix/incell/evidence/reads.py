"""Reports what a process depends on in the project, so that `--resume` can tell whether its result still holds."""

from __future__ import annotations

import _thread
import posix  # a repro may mock the functions of `os`, and count their calls
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import PathFinder
from os import fsdecode
from typing import Any

from ..wire import Read
from .callers import is_called_by_searcher
from .places import Places, path_of_descriptor, source_of
from .probes import watch_probes

# The audit events whose first argument is a path, and how the process then depends on it.
_READ_OF_EVENT = {
    "open": Read.OPENED,
    "ctypes.dlopen": Read.OPENED,
    "sqlite3.connect": Read.OPENED,
    "os.link": Read.OPENED,  # its content may be read under the new name
    "os.rename": Read.OPENED,
    "os.listdir": Read.LISTED,
    "os.scandir": Read.LISTED,
    "os.rmdir": Read.LISTED,
    "os.chdir": Read.PROBED,
    "os.chmod": Read.PROBED,
    "os.mkdir": Read.PROBED,
    "os.remove": Read.PROBED,
    "os.truncate": Read.PROBED,
    "os.utime": Read.PROBED,
}
# pytest looks for these in each entry beside a test's file, to see whether it is an environment.
_ENVIRONMENT_MARKERS = ("/pyvenv.cfg", "/conda-meta/history")


def record_reads(
    root: str,
    mirror: str,
    other_folders: list[str],
    report: Callable[[Read, str], None],
    hidden_modules: Iterable[str] = (),
) -> None:
    """From here on, report each read once, with its path relative to `root`.

    In place of a path, IMPORTED has either a folder that imports search, with a final slash, or names of modules with
    spaces between them. `hidden_modules` are the top-level names that are preloaded, but not in `sys.modules`.
    """
    # No search is made for a module that is imported already, though under plain `python` the project's would win.
    names = {name for name in list(sys.modules) if "." not in name}
    names.update(hidden_modules)
    report(Read.IMPORTED, " ".join(sorted(names)))

    watcher = _Watcher(Places(root, mirror, other_folders), report, names)
    watch_probes(watcher.on_probe)
    _watch_searches(watcher)
    _watch_audit_events(watcher)


def _watch_audit_events(watcher: _Watcher) -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:  # even id() calls this, so it does little
        if event == "open" and arguments[2] & posix.O_WRONLY:
            watcher.guarded(watcher.note_writing, arguments[0])
        elif event in _READ_OF_EVENT:
            watcher.guarded(watcher.note_path, _READ_OF_EVENT[event], arguments[0])
        elif event == "import" and arguments[1]:  # the file of an extension module
            watcher.guarded(watcher.note_path, Read.OPENED, arguments[1])

    sys.addaudithook(audit)


def _watch_searches(watcher: _Watcher) -> None:
    """Wrap the search of sys.path. The audit event would miss `import_module` and `find_spec`."""
    original = vars(PathFinder)["find_spec"].__func__

    def find_spec(cls: type, fullname: str, path: Iterable[str] | None = None, target: object = None) -> Any:
        watcher.guarded(watcher.note_search, fullname, sys.path if path is None else path)
        return original(cls, fullname, path, target)

    PathFinder.find_spec = classmethod(find_spec)  # type: ignore[method-assign, assignment]


class _Watcher:
    def __init__(self, places: Places, report: Callable[[Read, str], None], imported: set[str]) -> None:
        self._places = places
        self._report = report
        self._imported = imported
        self._reported: set[tuple[Read, str]] = set()
        self._thread = _thread._local()  # a lock could be copied into a fork while it is held

    def guarded(self, note: Callable[..., None], *arguments: object) -> None:
        """Call `note`, unless it is our own work that caused the event. The repro never sees an error of ours."""
        if getattr(self._thread, "is_busy", False):
            return
        self._thread.is_busy = True
        try:
            note(*arguments)
        except Exception:  # mostly an argument that is no path, which the real call refuses in its own words
            pass
        finally:
            self._thread.is_busy = False

    def on_probe(self, path: object, dir_fd: int | None, succeeded: bool) -> None:
        self.guarded(self._note_probe, path, dir_fd, succeeded)

    def note_path(self, read: Read, path: Any) -> None:
        if read is Read.LISTED:
            self._note_listing(path)
        elif not isinstance(path, int):  # a descriptor was reported when it was opened
            self._report_once(read, self._places.file(source_of(_absolute(path))))

    def note_writing(self, path: Any) -> None:
        """A file that it writes outside its copy of the project, such as a log, is a product and not a cause."""
        if not isinstance(path, int) and self._places.is_in_copy(_absolute(path)):
            self.note_path(Read.OPENED, path)

    def note_search(self, module: str, folders: Iterable[object]) -> None:
        name = module.rpartition(".")[2]
        for folder in folders:
            relative = self._places.folder(_absolute(folder)) if isinstance(folder, str) else None
            if relative is None:
                continue
            self._report_once(Read.IMPORTED, f"{relative}/")
            if name not in self._imported:
                self._report_once(Read.IMPORTED, name)

    def _note_listing(self, path: Any) -> None:
        folder = path_of_descriptor(path) if isinstance(path, int) else _absolute(path or ".")
        relative = self._places.folder(folder)
        if relative is not None and not is_called_by_searcher():
            self._report_once(Read.LISTED, relative)

    def _note_probe(self, path: Any, dir_fd: int | None, succeeded: bool) -> None:
        if isinstance(path, int):
            return
        absolute = _absolute(path, dir_fd)
        if absolute.endswith(_ENVIRONMENT_MARKERS) and is_called_by_searcher():
            return
        relative = self._places.file(source_of(absolute))
        if relative is None or (Read.PROBED, relative) in self._reported:
            return
        # What a searcher finds and uses, it opens. Only an __init__.py counts just by being there.
        if succeeded and not relative.endswith("__init__.py") and is_called_by_searcher():
            return
        self._report_once(Read.PROBED, relative)

    def _report_once(self, read: Read, relative: str | None) -> None:
        if relative is not None and (read, relative) not in self._reported:
            self._report(read, relative)
            self._reported.add((read, relative))


def _absolute(path: Any, dir_fd: int | None = None) -> str:
    text: str = path if type(path) is str else fsdecode(path)
    if text.startswith("/"):
        return text
    start = posix.getcwd() if dir_fd is None else path_of_descriptor(dir_fd)
    return f"{start}/{text}"
