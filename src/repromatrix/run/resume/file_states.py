"""The state of the files that a repro read, as they have been since the run began."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import BYTECODE_SUFFIXES, SOURCE_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from repromatrix.incell.wire import Read
from repromatrix.run.resume.doubt import Doubt
from repromatrix.run.resume.read_lists import Reads, is_path
from repromatrix.util.system.layout import changed_ns

LARGEST_DIGESTED_BYTES = 4 * 2**20  # a larger file is known by its size and its time of modification

_MODULE_SUFFIXES = (*SOURCE_SUFFIXES, *BYTECODE_SUFFIXES, ".so")
_ABSENT = "absent"


class Version(NamedTuple):
    """What differs after any change to a file, or to the names in a folder."""

    inode: int
    changed_ns: int


@dataclass(frozen=True)
class State:
    digest: str
    versions: dict[str, Version | None]  # of each path that was looked at

    def is_current(self) -> bool:
        return all(_version(path) == version for path, version in self.versions.items())


class FileStates:
    """Shared by a run's cells and threads. At worst, two threads work out the same value."""

    def __init__(self, root: Path, results: Path, began_ns: int) -> None:
        self._root = root
        self._results = results.resolve()
        self._began_ns = began_ns
        self._first_names: dict[Path, frozenset[str]] = {}
        self._contents: dict[tuple[Path, Version | None], str] = {}

    def remember_names(self, folders: Iterable[Path]) -> None:
        """List folders before any job does. Unrelated files come and go in some, such as a /tmp above the project."""
        for folder in folders:
            if folder not in self._first_names and (names := _names_in(folder)) is not None:
                self._first_names[folder] = names

    def state_of(self, reads: Reads) -> State:
        """Raise Doubt if any of it has changed since the run began, because a job may have seen either version."""
        versions: dict[str, Version | None] = {}
        facts = []
        for read, text in sorted(reads):
            if read is Read.IMPORTED:
                continue
            path = self._absolute(text)
            if read is not Read.OPENED and path.is_relative_to(self._results / "runs"):
                continue  # a walk of the project passes through here
            self._watch(path, versions)
            facts.append((text, self._describe(read, path)))

        module_names, folders = _searches(reads)
        for text in sorted(folders):
            folder = self._absolute(text)
            self._watch(folder, versions)
            for name in self._modules_in(folder, module_names):
                marker = folder / name / "__init__.py"
                self._watch(marker, versions)
                facts.append((text, f"{name} {self._status(marker) is not None}"))
        return State(hashlib.sha256(ascii(facts).encode()).hexdigest(), versions)

    def _watch(self, path: Path, versions: dict[str, Version | None]) -> None:
        """Note a version that changes when the path does. Most paths are absent, and one folder stands for many."""
        if not os.path.lexists(path):
            folder_version = _version(path.parent)
            if folder_version and folder_version.changed_ns < self._began_ns:
                path = path.parent
        versions.setdefault(str(path), _version(path))

    def _absolute(self, text: str) -> Path:
        return Path(os.path.normpath(self._root / text))

    def _describe(self, read: Read, path: Path) -> str:
        status = self._status(path)
        link = f"link to {path.readlink()}, " if os.path.islink(path) else ""  # noqa: PTH114 (it never raises)
        if status is None:
            # Whether a file can be written depends on its folder.
            has_folder = read is Read.OPENED and self._status(path.parent) is not None
            return f"{link}{_ABSENT} {has_folder}"
        if stat.S_ISDIR(status.st_mode):
            return f"{link}folder {self._listing(path) if read is Read.LISTED else ''}"
        if not stat.S_ISREG(status.st_mode):
            raise Doubt(f"it used {self._shown(path)}, which is not a plain file")
        if read is Read.PROBED and path.name == "__init__.py":  # pytest looks for one in each folder beside a test
            return f"{link}file"
        content = self._content(path, status) if read is Read.OPENED else ""
        return f"{link}file {status.st_mode & stat.S_IRWXU} {status.st_size} {content}"

    def _status(self, path: Path) -> os.stat_result | None:
        """Return the status of what the path leads to, or None if nothing has been there since the run began."""
        try:
            own_status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            self._check_always_absent(path)
            return None
        except OSError as error:
            raise Doubt(f"{self._shown(path)} cannot be checked: {error.strerror}") from None
        if stat.S_ISDIR(own_status.st_mode):
            if changed_ns(own_status) >= self._began_ns and path != self._root:
                self._check_always_present(path)
            return own_status
        if changed_ns(own_status) >= self._began_ns:
            raise self._changed(path)
        if stat.S_ISLNK(own_status.st_mode):
            target = Path(os.path.realpath(path))
            return None if target == path else self._status(target)
        return own_status

    def _check_always_absent(self, path: Path) -> None:
        if not os.path.isdir(path.parent):  # noqa: PTH112 (it never raises)
            self._status(path.parent)
        elif path.name in self._names_at_start(path.parent):
            raise self._changed(path)

    def _check_always_present(self, folder: Path) -> None:
        if folder.name and folder.name not in self._names_at_start(folder.parent):
            raise self._changed(folder)

    def _names_at_start(self, folder: Path) -> frozenset[str]:
        if folder not in self._first_names:
            names = _names_in(folder)
            version = _version(folder)
            if version is None or version.changed_ns >= self._began_ns:
                raise self._changed(folder)
            self._first_names[folder] = names or frozenset()
        return self._first_names[folder]

    def _listing(self, folder: Path) -> list[tuple[str, bool]]:
        ignored = {"__pycache__"}
        if folder == self._results.parent:
            ignored.add(self._results.name)
        names = (_names_in(folder) or frozenset()) - ignored
        if names != self._names_at_start(folder) - ignored:
            raise self._changed(folder)
        return [(name, os.path.isdir(folder / name)) for name in sorted(names)]  # noqa: PTH112

    def _modules_in(self, folder: Path, module_names: set[str]) -> list[str]:
        """Return the entries of a folder that an import of one of the names could find."""
        status = self._status(folder)
        if status is None or not stat.S_ISDIR(status.st_mode):
            return []
        entries = _importable(_names_in(folder) or frozenset(), module_names)
        if entries != _importable(self._names_at_start(folder), module_names):
            raise self._changed(folder)
        return entries

    def _content(self, path: Path, status: os.stat_result) -> str:
        if status.st_size > LARGEST_DIGESTED_BYTES:
            return str(status.st_mtime_ns)
        key = (path, Version(status.st_ino, changed_ns(status)))
        if key not in self._contents:
            try:
                digest = hashlib.sha256(path.read_bytes()).hexdigest()
            except OSError as error:
                raise Doubt(f"{self._shown(path)} cannot be read: {error.strerror}") from None
            self._status(path)  # it may have changed while it was read
            self._contents[key] = digest
        return self._contents[key]

    def _changed(self, path: Path) -> Doubt:
        return Doubt(f"{self._shown(path)} has changed since this run began")

    def _shown(self, path: Path) -> str:
        return os.path.relpath(path, self._root)


def _searches(reads: Reads) -> tuple[set[str], set[str]]:
    """Return the names that were imported or tried, and the folders in which a new module could take their place."""
    names = set()
    folders = set()
    for read, text in reads:
        if not is_path(read, text):
            names.update(text.split())
        elif read is Read.IMPORTED:
            folders.add(os.path.normpath(text))
        elif read is Read.OPENED and text.endswith(".py"):  # no search is seen if all its imports were preloaded
            folders.add(str(Path(text).parent))
            names.add(Path(text).stem)
    return names, folders


def _importable(entries: frozenset[str], module_names: set[str]) -> list[str]:
    matches = []
    for entry in sorted(entries):
        name, has_suffix, _ = entry.partition(".")
        if name in module_names and (not has_suffix or entry.endswith(_MODULE_SUFFIXES)):
            matches.append(entry)
    return matches


def _names_in(folder: Path) -> frozenset[str] | None:
    try:
        return frozenset(os.listdir(folder))  # noqa: PTH208 (only the names are wanted)
    except OSError:
        return None


def _version(path: Path | str) -> Version | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs for each read of each result, and a Path is slow)
    except OSError:
        return None
    return Version(status.st_ino, changed_ns(status))
