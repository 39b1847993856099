"""Reads a YAML file that a person wrote into nodes. Nothing is converted, and nothing is silently dropped."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from repromatrix.errors import InputError
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.file.yaml_advice import syntax_error
from repromatrix.matrix.file.yaml_events import build_nodes
from repromatrix.util.files import decode

MAX_MEBIBYTES = 4
MAX_BYTES = MAX_MEBIBYTES * 2**20

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML may have been built without libyaml
_DOS_END_OF_FILE = "\x1a"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # YAML's own, which are fewer than str.splitlines's
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def reading(path: Path) -> Iterator[Node]:
    """Yield the file's root node. An InputError raised inside the block names the file."""
    try:
        with _no_garbage_collection():
            yield parse(decode(_read(path)))
    except InputError as error:
        raise InputError(error.cause, file=path, line=error.line) from None


def parse(text: str) -> Node:
    text = text.rstrip(_DOS_END_OF_FILE)
    lines = [line.rstrip(" \t") for line in _LINE_BREAK.split(text)]
    text = "\n".join(lines)
    _refuse_control_characters(text)
    lines.append("")  # where the parser puts the end of the file
    try:
        return build_nodes(yaml.parse(text, Loader=_LOADER), lines)
    except yaml.MarkedYAMLError as error:
        raise syntax_error(error, lines) from None


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Nodes hold no cycles, and searching them for some makes the time grow faster than the file."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_MEBIBYTES} MiB. Split it.")
    return data


def _refuse_control_characters(text: str) -> None:
    control = _FORBIDDEN_CHARACTER.search(text)
    if control:
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"This line holds the control character {control[0]!r}. Is it a text file?", line=line)
