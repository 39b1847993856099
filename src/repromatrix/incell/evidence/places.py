"""Which paths are the project's, under whichever name a process reaches them."""

from __future__ import annotations

import os
import posix  # a repro may mock the functions of `os`, and count their calls
import sys
from os.path import dirname, normpath

from ..mirror import unmirrored

_BYTECODE_FOLDER = "__pycache__"
_BYTECODE_TAGS = (".cpython-", ".pypy")


def source_of(path: str) -> str:
    """Return "a/b.py" for "a/__pycache__/b.cpython-311.pyc", and any other path as it is."""
    if ".pyc" not in path:
        return path
    folder, _, name = path.rpartition("/")
    if ("/" + folder).endswith("/" + _BYTECODE_FOLDER):
        source_folder = folder[: -len(_BYTECODE_FOLDER)]
    elif sys.pycache_prefix and path.startswith(sys.pycache_prefix):
        source_folder = "/" + folder[len(sys.pycache_prefix) :].lstrip("/") + "/"
    else:
        return path
    for tag in _BYTECODE_TAGS:
        if tag in name:
            return f"{source_folder}{name.rpartition(tag)[0]}.py"
    return path


class Places:
    """Turns absolute paths into ones relative to the project. Each folder is worked out once."""

    def __init__(self, root: str, mirror: str, other_folders: list[str]) -> None:
        self._root_parts = _parts(root)
        self._mirror = mirror
        self._watched = tuple(_with_slash(folder) for folder in (root, *other_folders))
        self._environments = tuple(folder for folder in _own_environment() if not self._is_at_or_above_watched(folder))
        self._real_folders: dict[str, str] = {}
        self._relative_folders: dict[str, str | None] = {}

    def is_in_copy(self, path: str) -> bool:
        return path.startswith(self._mirror + "/")

    def folder(self, path: str) -> str | None:
        """Return the relative path of a folder that is watched."""
        if path not in self._relative_folders:
            real = self._real(path)
            is_watched = self._is_watched(real) and not self._is_in_environment(real)
            self._relative_folders[path] = self._relative(real) if is_watched else None
        return self._relative_folders[path]

    def file(self, path: str) -> str | None:
        """Return the relative path of what is in a watched folder, or of a file above one, as a pytest.ini may be."""
        folder, _, name = path.rpartition("/")
        if name in ("", ".", ".."):
            return self.folder(path)
        folder = folder or "/"
        relative_folder = self.folder(folder)
        if relative_folder is None:
            real_folder = self._real(folder)
            if not self._is_at_or_above_watched(real_folder) or _exists(path + "/"):
                return None
            relative_folder = self._relative(real_folder)
        return name if relative_folder == "." else f"{relative_folder}/{name}"

    def _real(self, folder: str) -> str:
        """Return the folder's path outside the mirror. A link in the project keeps its name, wherever it leads."""
        if folder not in self._real_folders:
            real = unmirrored(normpath(folder), self._mirror)
            if "/.." in folder or not self._is_watched(real):
                resolved = unmirrored(_resolved(folder), self._mirror)
                if self._is_watched(resolved):
                    real = resolved
            self._real_folders[folder] = real
        return self._real_folders[folder]

    def _is_watched(self, folder: str) -> bool:
        return _with_slash(folder).startswith(self._watched)

    def _is_at_or_above_watched(self, folder: str) -> bool:
        start = _with_slash(folder)
        return any(watched.startswith(start) for watched in self._watched)

    def _is_in_environment(self, folder: str) -> bool:
        if _with_slash(folder).startswith(self._environments):
            return True
        while not self._is_at_or_above_watched(folder):
            if _exists(f"{folder}/pyvenv.cfg") or _exists(f"{folder}/conda-meta/history"):
                return True
            folder = dirname(folder)
        return False

    def _relative(self, folder: str) -> str:
        parts = _parts(folder)
        shared = 0
        for root_part, part in zip(self._root_parts, parts):
            if root_part != part:
                break
            shared += 1
        way_up = [".."] * (len(self._root_parts) - shared)
        return "/".join(way_up + parts[shared:]) or "."


def _own_environment() -> list[str]:
    site_folders = [entry for entry in sys.path if entry.endswith("/site-packages")]
    return [_with_slash(folder) for folder in (sys.prefix, sys.base_prefix, *site_folders)]


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _with_slash(folder: str) -> str:
    return folder.rstrip("/") + "/"


def _exists(path: str) -> bool:
    return posix.access(path, os.F_OK)


def _resolved(folder: str) -> str:
    """Ask the kernel for a folder's real path, which is several times quicker than `realpath`."""
    try:
        descriptor = posix.open(folder, os.O_PATH)
        try:
            return path_of_descriptor(descriptor)
        finally:
            posix.close(descriptor)
    except OSError:
        return normpath(folder)


def path_of_descriptor(descriptor: int) -> str:
    return posix.readlink(f"/proc/self/fd/{descriptor}")
