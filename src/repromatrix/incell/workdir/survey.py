"""What is in the project, as far as a walk of limited length finds."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import os
import stat
from typing import NamedTuple

_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_KERNEL_FOLDERS = ("/dev", "/proc", "/sys")  # met only if the project is "/"
# Names read from folders that turn out to be too large are wasted. One folder may waste only a share of what is left,
# so that a few huge ones do not end the walk.
_SHARES_OF_WASTE = 4
_NAMES_IN_ONE_READ = 1000  # the C library asks the kernel for about so many, however few are wanted


class Project:
    """Where the project is. Paths in this package are relative to it, and its own is ""."""

    def __init__(self, root: str, left_out: list[str]) -> None:
        self.root = os.path.abspath(root)
        self.real_root = os.path.realpath(root)
        self.left_out: set[str] = set()
        for absolute_path in left_out:
            path = self.locate(absolute_path)
            if path:
                self.left_out.add(path)

    def real(self, path: str) -> str:
        return os.path.join(self.real_root, path)

    def locate(self, absolute_path: str) -> str | None:
        """Return the place in the project that a path leads to, or None if it leads elsewhere."""
        folder, name = os.path.split(absolute_path)
        last_link_kept = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        path = below(self.real_root, last_link_kept)
        if path is None:
            return below(self.real_root, os.path.realpath(absolute_path))
        return path


def below(folder: str, absolute_path: str) -> str | None:
    """Return the path relative to the folder, or None if it is not in it."""
    if absolute_path == folder:
        return ""
    prefix = os.path.join(folder, "")
    if absolute_path.startswith(prefix):
        return absolute_path[len(prefix) :]
    return None


def is_in_git(path: str) -> bool:
    return ".git" in path.split(os.sep)


class _Waiting(NamedTuple):
    """A folder that is still to be listed. The least goes first."""

    in_git: bool
    # The numbers of subfolders on the way to it, multiplied. Going by depth alone, the thousand folders of a data set
    # would use up the walk before it reached the source code one level further down.
    rivals: int
    depth: int
    path: str
    status: os.stat_result


class Survey:
    """A breadth-first walk that lists each folder wholly or not at all."""

    def __init__(self, project: Project, most_entries: int, whole_root: bool = False) -> None:
        self.folders: dict[str, os.stat_result] = {}  # those that were listed, parents first
        self.files: dict[str, os.stat_result] = {}
        self.links: dict[str, os.stat_result] = {}
        self.unlisted: list[str] = []  # folders beyond the limit
        self.foreign: list[str] = []  # environments, sockets, pipes, devices and unreadable folders
        self._project = project
        self._entries_left = most_entries
        self._waste_left = most_entries * _SHARES_OF_WASTE + _NAMES_IN_ONE_READ
        self._whole_root = whole_root
        self._waiting: list[_Waiting] = []
        with contextlib.suppress(OSError):  # a project that is not there is empty
            self._waiting.append(_Waiting(in_git=False, rivals=1, depth=0, path="", status=os.stat(project.real_root)))
        while self._waiting:
            self._visit(heapq.heappop(self._waiting))

    def _visit(self, folder: _Waiting) -> None:
        if folder.path and _is_foreign(self._project.real(folder.path)):
            self.foreign.append(folder.path)
            return
        try:
            entries = self._list(folder.path)
        except OSError:
            self.foreign.append(folder.path)
            return
        if entries is None:
            self.unlisted.append(folder.path)
            return
        self.folders[folder.path] = folder.status
        self._entries_left -= len(entries)
        self._sort(folder, entries)

    def _list(self, folder: str) -> dict[str, os.stat_result] | None:
        """Return a folder's entries, or None if there is no room for them."""
        if self._waste_left <= 0:
            return None
        room = max(0, min(self._entries_left, self._waste_left // _SHARES_OF_WASTE))
        with os.scandir(self._project.real(folder)) as listing:
            children = list(itertools.islice(listing, room + 1))
            if self._whole_root and not folder:
                children.extend(listing)
            elif len(children) > room:
                self._waste_left -= max(len(children), _NAMES_IN_ONE_READ)
                return None

        entries = {}
        prefix = os.path.join(folder, "")
        for child in children:
            path = prefix + child.name
            if path in self._project.left_out:
                continue
            try:
                entries[path] = child.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
        return entries

    def _sort(self, folder: _Waiting, entries: dict[str, os.stat_result]) -> None:
        subfolders = []
        for path, status in entries.items():
            if stat.S_ISREG(status.st_mode):
                self.files[path] = status
            elif stat.S_ISLNK(status.st_mode):
                self.links[path] = status
            elif stat.S_ISDIR(status.st_mode):
                subfolders.append(path)
            else:
                self.foreign.append(path)

        rivals = folder.rivals * len(subfolders)
        for path in subfolders:
            heapq.heappush(self._waiting, _Waiting(is_in_git(path), rivals, folder.depth + 1, path, entries[path]))


def _is_foreign(real_folder: str) -> bool:
    if real_folder in _KERNEL_FOLDERS:
        return True
    return any(os.path.lexists(os.path.join(real_folder, marker)) for marker in _ENVIRONMENT_MARKERS)
