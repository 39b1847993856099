"""The `install` setting: requirements from an index, and projects from local paths."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from repromatrix.errors import InputError
from repromatrix.util.files import decode
from repromatrix.util.system import layout

_ARCHIVES = (".whl", ".tar.gz", ".zip")
_GENERATED_FOLDERS = frozenset({"__pycache__", "node_modules", ".git", ".hg", ".nox", ".tox", ".hypothesis", ".eggs"})
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
_BUILD_OUTPUT = frozenset({"build", "dist"})  # setuptools would pack old files from build/
_LARGE_FILE_BYTES = 4 * 2**20  # a larger file is linked and not copied, and known by its size and time
_DIGEST_LENGTH = 12

_PACKAGE_NAME = re.compile(r"[\w.-]+")
_EDITABLE_OPTION = re.compile(r"^(-e\s+|--editable[\s=]+)")
_REQUIREMENTS_OPTION = re.compile(r"(-r|--requirement)[\s=]*(?P<file>.+)")  # -r more.txt
_LINE_CONTINUATION = re.compile(r"\\\r?\n")
_COMMENT_OR_HASH = re.compile(r"(^|\s)#.*|--hash=\S+")  # "a==1 --hash=sha256:0  # why" leaves "a==1"


@dataclass(frozen=True)
class LocalProject:
    path: Path  # a folder or an archive
    extras: str  # "[a,b]", or nothing
    left_out: frozenset[Path]

    @property
    def extra_names(self) -> list[str]:
        return _PACKAGE_NAME.findall(self.extras)

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A digest of each file that a build could use, by its path in the project."""
        return {file.relative_to(self.path).as_posix(): self.fingerprint(file) for file in self._files()}

    @cached_property
    def digest(self) -> str:
        """A digest that changes with any of those files."""
        digest = hashlib.sha256(self.extras.encode())
        for name, fingerprint in self.fingerprints.items():
            digest.update(os.fsencode(name))
            digest.update(b"\0")
            digest.update(bytes.fromhex(fingerprint))
        return digest.hexdigest()[:_DIGEST_LENGTH]

    def fingerprint(self, file: Path) -> str:
        """Return the digest of one of its files, or of a copy of one."""
        return hashlib.sha256(self._content_or_stamp(file)).hexdigest()

    def copy_to(self, target: Path) -> dict[str, str]:
        """Copy its files, and return their fingerprints.

        Building a copy leaves nothing in the project, and can pick up nothing stale from it.
        """
        copied = {}
        for name in self.fingerprints:
            file = self.path / name
            if not file.exists():  # it was deleted after the run began
                continue
            copy = target / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            status = file.stat()
            if status.st_size > _LARGE_FILE_BYTES:
                layout.link_or_copy(file, copy)
            else:
                shutil.copyfile(file, copy)
                copy.chmod(status.st_mode | stat.S_IWUSR)
            copied[name] = self.fingerprint(copy)
        git_folder = self.path / ".git"
        if git_folder.exists():  # versions are often read from it
            layout.link_or_copy(git_folder, target / ".git")
        return copied

    def _content_or_stamp(self, file: Path) -> bytes:
        status = file.stat()
        is_the_archive = file == self.path
        if is_the_archive or status.st_size <= _LARGE_FILE_BYTES:
            return file.read_bytes()
        return f"{status.st_size} {status.st_mtime_ns}".encode()

    def _files(self) -> Iterator[Path]:
        if self.path.is_file():
            yield self.path
            return
        visited = {self.path}
        for top, folders, names in os.walk(self.path, followlinks=True):
            folders[:] = [name for name in sorted(folders) if self._should_enter(Path(top, name), visited)]
            for name in sorted(names):
                file = Path(top, name)
                if name != ".git" and file.is_file() and os.access(file, os.R_OK):
                    yield file

    def _should_enter(self, folder: Path, visited: set[Path]) -> bool:
        """Whether a folder is part of the project, and no link back into it. Adds the folder to `visited`."""
        real_folder = folder.resolve()
        if real_folder in self.left_out:
            return False
        if folder.is_symlink() and (real_folder in visited or folder.is_relative_to(real_folder)):
            return False
        visited.add(real_folder)
        if folder.parent == self.path and folder.name in _BUILD_OUTPUT:
            return False
        return not _is_generated(folder)


def _is_generated(folder: Path) -> bool:
    if folder.name in _GENERATED_FOLDERS or folder.name.endswith(".egg-info"):
        return True
    # Path.exists would raise in a folder that we may not enter.
    if any(os.path.exists(folder / mark) for mark in _MARKS_OF_GENERATED_FOLDERS):  # noqa: PTH110
        return True
    holds_results = any(folder.glob("runs/*/run.json"))
    return holds_results


@dataclass(frozen=True)
class Installs:
    requirements: list[str]
    projects: list[LocalProject]


class _LocalEntry(NamedTuple):
    path: str
    extras: str


def read_installs(entries: Sequence[str], root: Path, left_out: Sequence[Path]) -> Installs:
    """Sort the entries into requirements and projects. The folders in `left_out` are no part of any project."""
    requirements = []
    projects = []
    for entry, folder in _expand_files(entries, root, frozenset()):
        local = _parse_local(entry)
        if local:
            path = (folder / Path(local.path).expanduser()).resolve()
            _check_installable(path, entry)
            real_left_out = frozenset(map(Path.resolve, left_out))
            projects.append(LocalProject(path, local.extras, real_left_out))
        elif entry.startswith("-"):
            raise InputError(f"install: '{entry}' is an option. Give requirements, local paths or `-r FILE`.")
        else:
            requirements.append(entry)
    return Installs(requirements, projects)


def _check_installable(path: Path, entry: str) -> None:
    if (path / "pyproject.toml").is_file() or (path / "setup.py").is_file():
        return
    if path.is_file() and path.name.endswith(_ARCHIVES):
        return
    raise InputError(f"install: '{entry}' is neither a folder with pyproject.toml or setup.py, nor a wheel.")


def _parse_local(entry: str) -> _LocalEntry | None:
    """Read "PATH[extras]", "-e PATH[extras]" or "name[extras] @ file:PATH". Return None for any other entry."""
    head, _, tail = entry.partition("@")
    name, extras_of_name = _split_extras(head.rstrip())
    if _PACKAGE_NAME.fullmatch(name) and tail.lstrip().startswith("file:"):
        location, extras = _split_extras(tail.lstrip())
        extras = extras or extras_of_name
    else:
        location, extras = _split_extras(_EDITABLE_OPTION.sub("", entry))

    if location.startswith("file:"):
        path = unquote(location.removeprefix("file:").removeprefix("//"))
        return _LocalEntry(path[1:] if Path(path[1:]).drive else path, extras)  # file:///C:/mine
    if _is_path(location):
        return _LocalEntry(location, extras)
    return None


def _split_extras(text: str) -> tuple[str, str]:
    """Split "libs/mine[a,b]" into "libs/mine" and "[a,b]"."""
    last_part_start = text.rfind("/") + 1
    bracket = text.find("[", last_part_start)
    if bracket == -1 or not text.endswith("]"):
        return text, ""
    return text[:bracket], text[bracket:]


def _is_path(text: str) -> bool:
    """Whether it is a path, and not a URL or a requirement."""
    if text.startswith((".", "~")) or Path(text).anchor:
        return True
    if ":" in text:
        return False
    if "/" in text and "@" not in text and ";" not in text:
        return True
    has_space = any(character.isspace() for character in text)
    return text.endswith(_ARCHIVES) and not has_space


def _expand_files(entries: Sequence[str], folder: Path, open_files: frozenset[Path]) -> Iterator[tuple[str, Path]]:
    """Yield each entry with the folder that it is relative to. "-r FILE" gives way to the file's entries."""
    for entry in map(str.strip, entries):
        if not entry:
            continue
        option = _REQUIREMENTS_OPTION.fullmatch(entry)
        if not option:
            yield entry, folder
            continue
        file = (folder / option["file"]).resolve()
        if file in open_files:
            raise InputError(f"install: '{option['file']}' includes itself.")
        if not file.is_file():
            raise InputError(f"install: '{option['file']}' does not exist.")
        yield from _expand_files(_read_entries(file), file.parent, open_files | {file})


def _read_entries(requirements_file: Path) -> list[str]:
    text = decode(requirements_file.read_bytes())
    text = _LINE_CONTINUATION.sub(" ", text)
    return [_COMMENT_OR_HASH.sub("", line) for line in text.splitlines()]
