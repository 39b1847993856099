"""Libraries swapped in through the loader's variables: whether each swap worked, and which build it is."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from ..system import loader
from .files import file_identity
from .libraries import library_named

END_BYTES = 2 * 1024 * 1024
_FINGERPRINT_LENGTH = 12
_RTLD_DI_LINKMAP = 2


class Preload(NamedTuple):
    entry: str  # as LD_PRELOAD has it
    file: str  # empty if the loader could not load it, and went on without


class _LinkMap(ctypes.Structure):
    """The start of `struct link_map`, from dlinfo(3)."""

    _fields_ = (("base", ctypes.c_void_p), ("file", ctypes.c_char_p))


def preloads() -> list[Preload]:
    return [Preload(entry, _loaded_from(entry)) for entry in _entries_of("LD_PRELOAD")]


def _entries_of(variable: str) -> list[str]:
    """Return the files that LD_PRELOAD or LD_AUDIT names. Colons or spaces part them."""
    value = os.environ.get(variable, "")
    entries = value.replace(" ", ":").split(":")
    return [entry for entry in entries if entry]


def _loaded_from(entry: str) -> str:
    """Ask the loader for an entry's file. The entry may be a bare name, or hold $LIB."""
    try:
        library = loader.already_loaded(entry)
    except OSError:
        return ""
    process = ctypes.CDLL(None)
    link_map = ctypes.POINTER(_LinkMap)()
    failed = process.dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(link_map))
    if failed:
        return entry
    return os.fsdecode(link_map.contents.file)


def taken_from_library_path(loaded: dict[str, list[str]]) -> dict[str, bool]:
    """Return, for each loaded library that the first folder of LD_LIBRARY_PATH holds, whether that copy was taken."""
    folder, _, _ = os.environ.get("LD_LIBRARY_PATH", "").partition(":")
    try:
        file_names = sorted(os.listdir(folder))
    except OSError:
        return {}
    taken: dict[str, bool] = {}
    for file_name in file_names:
        name = library_named(file_name)
        if name is None or name not in loaded:
            continue
        loaded_files = [file_identity(path) for path in loaded[name]]
        is_loaded = file_identity(os.path.join(folder, file_name)) in loaded_files
        taken[name] = taken.get(name, False) or is_loaded
    return taken


def fingerprints(in_use: dict[str, str], accounted_for: set[str], preloaded: Iterable[str] = ()) -> dict[str, str]:
    """Return a digest of each library that no package accounts for: a name and a version do not identify a build.

    A GPU library goes by its own name, and anything else that was preloaded by its file's.
    """
    files_by_name = {name: [path] for name, path in in_use.items() if name not in accounted_for}
    files_by_name.update(_other_injected_files(in_use, preloaded))
    return {name: _digest(paths) for name, paths in files_by_name.items()}


def _other_injected_files(in_use: dict[str, str], preloaded: Iterable[str]) -> dict[str, list[str]]:
    gpu_libraries = {file_identity(path) for path in in_use.values()}
    files_by_name: dict[str, list[str]] = {}
    for path in [*preloaded, *_entries_of("LD_AUDIT")]:
        if os.path.isfile(path) and file_identity(path) not in gpu_libraries:
            files_by_name.setdefault(os.path.basename(path), []).append(path)
    return files_by_name


def _digest(paths: list[str]) -> str:
    # A GPU library can be a gigabyte. Its two ends hold the linker's build id, the symbols and the section sizes.
    digest = hashlib.sha256()
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest.update(file.read(END_BYTES))
            tail_start = max(file.tell(), os.path.getsize(path) - END_BYTES)
            file.seek(tail_start)
            digest.update(file.read())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]
