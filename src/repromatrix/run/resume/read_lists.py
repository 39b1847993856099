"""Lists of what a repro read, each stored once in RUN/reads. They hold no secret, and none of the host's paths."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from repromatrix.incell.wire import Read
from repromatrix.results.masking import Mask
from repromatrix.run.inputs import Inputs
from repromatrix.run.resume.doubt import Doubt
from repromatrix.util.files import write_atomically

Reads = frozenset[tuple[Read, str]]

_FOLDER = "reads"
_ID_LENGTH = 16
_LARGEST_BYTES = 64 * 2**20
_MARK = "\0"  # on both sides of a variable's name, in place of its value; no path has one
_USER = "<user>"


def is_path(read: Read, text: str) -> bool:
    """Whether the text of a read is a path. Otherwise it is names of modules."""
    return read is not Read.IMPORTED or text.endswith("/")


class ReadLists:
    """Each entry is [read, base, text]. Its base is the project, or else a digest that names a folder of repros."""

    def __init__(self, inputs: Inputs, mask: Mask, variables: Mapping[str, str]) -> None:
        self._root = inputs.root
        self._mounts = [Path(mount.inside) for mount in inputs.settings.mounts]
        self._mask = mask
        self._bases = {"": inputs.root}
        for folder in sorted(repro_folders(inputs)):
            if not folder.is_relative_to(inputs.root):
                self._bases[_digest(os.path.relpath(folder, inputs.root))] = folder
        self._private_words = {name: value for name, value in variables.items() if mask.secrets(value) != value}
        with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
            self._private_words[_USER] = getpass.getuser()

    def store(self, reads: Reads, run_folder: Path) -> str:
        """Store the list, and return its id."""
        entries = sorted(self._entry(read, text) for read, text in reads)
        document = json.dumps(entries)
        list_id = _digest(document)
        try:
            write_atomically(_file(run_folder, list_id), document)
        except OSError as error:
            raise Doubt(f"the list of what it read cannot be stored: {error.strerror}") from None
        return list_id

    def load(self, run_folder: Path, list_id: str) -> Reads:
        """Read a list. It may have come from another machine, so nothing in it is trusted."""
        file = _file(run_folder, list_id)
        try:
            is_in_run = file.resolve().is_relative_to(run_folder.resolve())
            if is_in_run and file.is_file() and file.stat().st_size <= _LARGEST_BYTES:
                document = file.read_text(encoding="ascii")
                if _digest(document) == list_id:
                    return frozenset(self._read_of(*entry) for entry in json.loads(document))
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RuntimeError):
            pass
        raise Doubt("the list of what it read is missing, damaged, or about other folders")

    def _entry(self, read: Read, text: str) -> list[str]:
        if not is_path(read, text):
            return [read, "", self._hide(text)]
        path = self._checked(text)
        base = min(self._bases, key=lambda base: _names_between(self._bases[base], path))
        return [read, base, self._hide(_relative(path, self._bases[base], like=text))]

    def _read_of(self, kind: str, base: str, stored_text: str) -> tuple[Read, str]:
        read = Read(kind)
        text = self._reveal(stored_text)
        if is_path(read, text):
            text = _relative(self._bases[base] / text, self._root, like=text)
            self._checked(text)
        return read, text

    def _checked(self, text: str) -> Path:
        """Return the absolute path, if it is one whose state on this host is what the cell saw."""
        if _MARK in text or text.startswith("/"):
            raise Doubt("it reported a read that is not a relative path")
        path = Path(os.path.normpath(self._root / text))
        for mount in self._mounts:
            is_covered_by_project = self._root.is_relative_to(mount) and _is_in_or_above(path, self._root)
            if path.is_relative_to(mount) and not is_covered_by_project:
                raise Doubt("it read from a mount")
        if not any(_is_in_or_above(path, base) for base in self._bases.values()):
            raise Doubt("it read from outside the project")
        return path

    def _hide(self, text: str) -> str:
        if not self._is_private(text):
            return text
        pieces = [text]  # plain text at the even places, and names at the odd ones
        for name, word in sorted(self._private_words.items(), key=lambda pair: -len(pair[1])):
            pieces[::2] = [piece.replace(word, f"{_MARK}{name}{_MARK}") for piece in pieces[::2]]
            pieces = _MARK.join(pieces).split(_MARK)
        if any(self._mask.secrets(piece) != piece for piece in pieces[::2]):
            raise Doubt("the name of a file that it read holds a secret")
        return _MARK.join(pieces)

    def _is_private(self, text: str) -> bool:
        path = f"./{text}"  # the mask takes a word for the user's name only after a slash
        return self._mask.text(path) != path

    def _reveal(self, text: str) -> str:
        pieces = text.split(_MARK)
        pieces[1::2] = [self._private_words[name] for name in pieces[1::2]]
        return "".join(pieces)


def repro_folders(inputs: Inputs) -> set[Path]:
    folders = set()
    for repro in inputs.repros:
        folders.add(repro.path.parent)
        if repro.path.is_symlink():
            folders.add(repro.path.resolve().parent)
    return folders


def _is_in_or_above(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) or folder.is_relative_to(path.parent)


def _names_between(base: Path, path: Path) -> int:
    """Return how many names the way from `base` to `path` spells out."""
    return sum(part not in (".", "..") for part in Path(os.path.relpath(path, base)).parts)


def _relative(path: Path, base: Path, *, like: str) -> str:
    final_slash = "/" if like.endswith("/") else ""
    return Path(os.path.relpath(path, base)).as_posix() + final_slash


def _file(run_folder: Path, list_id: str) -> Path:
    return run_folder / _FOLDER / f"{list_id}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:_ID_LENGTH]
