"""One file that may be a repro."""

from __future__ import annotations

import hashlib
import importlib.util
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.repros.analyse import Shape, shape_of

LARGEST_REPRO = 8 * 2**20


@dataclass(frozen=True)
class Repro:
    id: str  # its path from the project's root
    path: Path
    source: str = ""  # a digest
    text: str = ""
    cases: tuple[str, ...] = ()  # the node ids that were asked for; none means all

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.text)  # parsing is slow, and most files of a suite never need it

    def with_text(self, text: str) -> Repro:
        return replace(self, text=text, source=_digest(text.encode()))

    def selects(self, test: str) -> bool:
        return not self.cases or any(covers(case, test) for case in self.cases)


def covers(case: str, test: str) -> bool:
    return test == case or test.startswith((case + "::", case + "["))


def id_of(path: Path, root: Path) -> str:
    """It has forward slashes on every system, so that their results share a row."""
    if path.drive != root.drive:
        raise InputError(
            f"it is not on the project's drive, {root.drive}. Copy it there, or run from its folder.", file=path
        )
    return Path(os.path.relpath(path, root)).as_posix()


def read_repro(path: Path, root: Path) -> Repro:
    repro_id = id_of(path, root)
    try:
        if path.stat().st_size > LARGEST_REPRO:
            raise InputError("a repro is a Python file of at most 8 MiB.", file=repro_id)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.", file=repro_id) from error
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError):  # the cell's Python will refuse it, and say why
        text = data.decode("utf-8", "replace")
    return Repro(repro_id, path, _digest(data), text)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
