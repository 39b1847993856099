"""What changes below a folder, and undoing it at a cost that depends on the changes alone."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Container

from . import inotify
from .copying import keep_times
from .mapped import WritableFiles
from .overlay import stands_for_the_original
from .removal import remove

_ARRIVALS = inotify.CREATE | inotify.MOVED_TO
# A write through a memory map shows only as the closing of a file that was open for writing.
_CHANGES = _ARRIVALS | inotify.DELETE | inotify.MOVED_FROM | inotify.MODIFY | inotify.ATTRIB | inotify.CLOSE_WRITE


class CannotUndo(OSError):
    """The tree cannot be brought back to an earlier state."""


class Tree:
    """A plain folder. All paths are relative to it, and its methods raise OSError when in doubt."""

    def __init__(self, events: inotify.Inotify, top: str, stop_at: Container[str] = ()) -> None:
        self._events = events
        self._top = top
        self._storage = top  # where the entries really are
        self._stop_at = stop_at  # subfolders whose contents are another tree's
        self._known: dict[str, os.stat_result] = {}  # the state at the last mark
        self._original: dict[str, os.stat_result] = {}  # the state before the job
        self._touched: set[str] = set()  # since the last mark
        self._accepted: set[str] = set()  # known, but not as it was before the job
        self._opened: set[str] = set()
        self._writable = WritableFiles(events, [])
        self._is_lost = False
        self._can_reset = True
        self._was_touched = False  # since the last reset

    def start(self) -> None:
        """Take the present state as the one that `reset` returns to."""
        self._learn("")
        self._original = dict(self._known)
        self._opened.clear()

    def notice(self, path: str, mask: int) -> None:
        if mask & inotify.OPEN:
            self._opened.add(path)
        elif not (mask & inotify.ATTRIB and path in self._stop_at):  # the other tree hears of that too
            self._touched.add(path)
            self._was_touched = True

    def lose_track(self) -> None:
        self._is_lost = True

    def mark(self) -> None:
        """Take the present state as the one that `restore` returns to."""
        self._events.read()
        touched = self._touched
        self._touched = set()
        if self._is_lost or any(self._is_folder(path) for path in touched):
            self._start_over()
        else:
            self._accepted |= touched
            for path in self._in_known_folders(touched):
                self._known.pop(path, None)
                self._learn(path)
                folder = os.path.dirname(path)
                self._known[folder] = os.lstat(self._stored(folder))
        files = [self._stored(path) for path in self._opened if self._is_file(path)]
        self._writable = WritableFiles(self._events, files)

    def restore(self) -> None:
        """Remove what was added since the mark."""
        self._events.read()
        if self._is_lost or not self._writable.are_unchanged():
            raise CannotUndo
        if self._touched:
            self._undo(replace=None, refuse_hard_links=True)

    def reset(self, replace: Callable[[str], None] | None) -> None:
        """Return to the state before the job. `replace` makes one file or link anew."""
        self._events.read()
        if self._is_lost or not self._can_reset:
            raise CannotUndo
        if self._was_touched:
            self._known = self._original
            self._touched |= self._accepted
            self._touched |= self._changed_under_other_names()
            self._undo(replace, refuse_hard_links=False)
            self._original = dict(self._known)
        self._accepted.clear()
        self._opened.clear()
        self._writable = WritableFiles(self._events, [])
        self._was_touched = bool(self._touched)

    def _undo(self, replace: Callable[[str], None] | None, refuse_hard_links: bool) -> None:
        touched = self._in_known_folders(self._touched)
        changed = [path for path in touched if path in self._known]
        # This comes before any removal: a folder that was touched may now be a link to anywhere.
        if changed and (replace is None or any(self._is_folder(path) for path in changed)):
            raise CannotUndo

        additions = self._additions([path for path in touched if path not in self._known])
        for path in [*additions, *changed]:
            remove(self._shown(path), refuse_hard_links)
            if replace is not None and path in self._known:
                replace(path)
                self._known[path] = os.lstat(self._stored(path))
            self._events.read()  # our own events must not overflow the queue

        folders = {os.path.dirname(path) for path in [*touched, *additions]}
        for folder in folders:
            keep_times(self._shown(folder), self._known[folder])
            self._events.read()
        self._accepted.update(path for path in touched if self._is_folder(path))  # those that an overlay copied up
        self._touched = set(self._in_known_folders(self._touched)).difference(touched, additions, folders)

    def _additions(self, new_paths: list[str]) -> list[str]:
        """Return what must be removed, given the paths that were touched and are not known."""
        return new_paths

    def _changed_under_other_names(self) -> set[str]:
        """Return the files that a hard link was made to. A write to the link is reported only under its own name."""
        changed = set()
        for path, status in self._known.items():
            if stat.S_ISREG(status.st_mode) and path not in self._touched:
                try:
                    if os.lstat(self._stored(path)).st_ctime_ns != status.st_ctime_ns:
                        changed.add(path)
                except FileNotFoundError:
                    changed.add(path)
        return changed

    def _start_over(self) -> None:
        """Learn everything anew, since a watch may be missing, or be on a folder that has moved."""
        self._can_reset = False
        self._events.forget(self)
        self._is_lost = False
        self._known = {}
        self._learn("")

    def _learn(self, start: str) -> None:
        paths = [start]
        for path in paths:  # the list grows as it is walked
            try:
                self._known[path] = os.lstat(self._stored(path))
            except FileNotFoundError:
                continue
            self._opened.add(path)  # it may have been opened before its folder was watched
            if self._is_folder(path) and path not in self._stop_at:
                self._watch(path)
                paths += self._children(path)

    def _watch(self, folder: str) -> None:
        self._events.watch(self._shown(folder), self, folder, _CHANGES | inotify.OPEN)
        if self._is_lost:
            raise CannotUndo

    def _children(self, folder: str) -> list[str]:
        prefix = os.path.join(folder, "")
        names = os.listdir(self._stored(folder))
        self._events.read()  # to open a folder is an event too
        return [prefix + name for name in names]

    def _in_known_folders(self, paths: set[str]) -> list[str]:
        """Leave out what lies in a new folder, which is dealt with as a whole."""
        return [path for path in paths if self._is_folder(os.path.dirname(path))]

    def _is_folder(self, path: str) -> bool:
        return path in self._known and stat.S_ISDIR(self._known[path].st_mode)

    def _is_file(self, path: str) -> bool:
        return path in self._known and stat.S_ISREG(self._known[path].st_mode)

    def _shown(self, path: str) -> str:
        return f"{self._top}/{path}"

    def _stored(self, path: str) -> str:
        return f"{self._storage}/{path}"


class OverlayTree(Tree):
    """An overlay, known by its upper layer. That holds every change, even in folders that were never walked."""

    def __init__(self, events: inotify.Inotify, top: str, upper: str, lower: str) -> None:
        super().__init__(events, top)
        self._storage = upper
        self._lower = lower

    def _watch(self, folder: str) -> None:
        # Only the layer tells of a change further down, and on older kernels only the mount tells of a write.
        self._events.watch(self._stored(folder), self, folder, _ARRIVALS)
        super()._watch(folder)

    def _additions(self, new_paths: list[str]) -> list[str]:
        additions = []
        paths = list(new_paths)
        for path in paths:  # the list grows as it is walked
            if not os.path.lexists(self._stored(path)):
                continue
            original = os.path.join(self._lower, path)
            if not os.path.lexists(original):
                additions.append(path)
            elif stands_for_the_original(self._stored(path), original):
                self._known[path] = os.lstat(original)
                self._watch(path)
                paths += self._children(path)
            else:
                raise CannotUndo
        return additions
