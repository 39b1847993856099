"""The `install` setting: requirements from an index, and projects from local paths."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from repromatrix.errors import InputError
from repromatrix.matrix.encodings import marked_encoding

LOCAL = re.compile(
    r"(?:-e\s+|--editable[\s=]+|[\w.-]+(?P<named_extras>\[.*\])?\s*@\s*(?=file:))?"
    r"(?P<path>[.~/].*?|file:.*?|[^:@;]*/[^:@;]*?|[^\s:]+\.(?:whl|tar\.gz|zip))(?P<extras>\[[^/]*\])?"
)
ARCHIVES = (".whl", ".tar.gz", ".zip")
NEVER_SOURCE = frozenset({"__pycache__", "node_modules", ".git", ".hg", ".nox", ".tox", ".hypothesis", ".eggs"})
BUILD_OUTPUT = frozenset({"build", "dist"})  # setuptools would pack old files from build/
LARGEST_READ = 4 * 2**20


@dataclass(frozen=True)
class LocalProject:
    path: Path
    extras: str
    left_out: frozenset[Path]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.extras.encode())
        for file in self._files():
            status = file.stat()
            small = status.st_size <= LARGEST_READ or file == self.path
            content = file.read_bytes() if small else b"%d %d" % (status.st_size, status.st_mtime_ns)
            digest.update(os.fsencode(file.relative_to(self.path)) + b"\0" + hashlib.sha256(content).digest())
        return digest.hexdigest()[:12]

    def copy_to(self, target: Path) -> None:
        """Building a copy leaves nothing in the project, and can pick up nothing stale from it."""
        for file in self._files():
            copy = target / file.relative_to(self.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.stat().st_size > LARGEST_READ:
                copy.symlink_to(file)
            else:
                shutil.copyfile(file, copy)
                copy.chmod(file.stat().st_mode | 0o200)
        if (self.path / ".git").exists():  # versions are often read from it
            (target / ".git").symlink_to(self.path / ".git")

    def _files(self) -> Iterator[Path]:
        if self.path.is_file():
            yield self.path
        seen = {self.path}
        for top, folders, names in os.walk(self.path, followlinks=True):
            folders[:] = [name for name in sorted(folders) if self._is_source(Path(top, name), seen)]
            files = (Path(top, name) for name in sorted(names) if name != ".git")
            yield from (file for file in files if file.is_file() and os.access(file, os.R_OK))

    def _is_source(self, folder: Path, seen: set[Path]) -> bool:
        real = folder.resolve()
        if real in self.left_out or (folder.is_symlink() and (real in seen or folder.is_relative_to(real))):
            return False
        seen.add(real)
        generated = folder.name in NEVER_SOURCE or folder.name.endswith(".egg-info")
        marked = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"))  # noqa: PTH110
        results = any(folder.glob("runs/*/run.json"))
        return not (generated or marked or results or (folder.parent == self.path and folder.name in BUILD_OUTPUT))


@dataclass(frozen=True)
class Installs:
    requirements: list[str]
    projects: list[LocalProject]


def read_installs(entries: Sequence[str], root: Path, left_out: Sequence[Path]) -> Installs:
    installs = Installs([], [])
    for entry, folder in _flattened(entries, root, frozenset()):
        local = LOCAL.fullmatch(entry)
        if local:
            written = local["path"]
            written = unquote(re.sub("^file:(//)?", "", written)) if written.startswith("file:") else written
            path = (folder / Path(written).expanduser()).resolve()
            is_project = (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()
            if not is_project and not (path.is_file() and path.name.endswith(ARCHIVES)):
                raise InputError(
                    f"install: '{entry}' is neither a folder with pyproject.toml or setup.py, nor a wheel."
                )
            extras = local["extras"] or local["named_extras"] or ""
            installs.projects.append(LocalProject(path, extras, frozenset(one.resolve() for one in left_out)))
        elif entry.startswith("-"):
            raise InputError(f"install: '{entry}' is an option. Give requirements, local paths or `-r FILE`.")
        else:
            installs.requirements.append(entry)
    return installs


def _flattened(entries: Sequence[str], folder: Path, open_files: frozenset[Path]) -> Iterator[tuple[str, Path]]:
    for entry in filter(None, map(str.strip, entries)):
        listed = re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", entry)
        if not listed:
            yield entry, folder
            continue
        file = (folder / listed[1]).resolve()
        if not file.is_file() or file in open_files:
            raise InputError(f"install: '{listed[1]}' {'includes itself' if file in open_files else 'does not exist'}.")
        data = file.read_bytes()
        text = data.decode(marked_encoding(data) or "utf-8-sig", "replace")
        lines = [re.sub(r"(^|\s)#.*|--hash=\S+", "", line) for line in re.sub(r"\\\r?\n", " ", text).splitlines()]
        yield from _flattened(lines, file.parent, open_files | {file})
