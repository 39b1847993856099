"""From a matrix file to its cells and settings."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix import names
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file import read_settings, yaml_file
from repromatrix.matrix.file.blocks import OTHER_BLOCK_KEYS, read_block
from repromatrix.matrix.file.expand import expand
from repromatrix.matrix.file.nodes import Node, repeated
from repromatrix.matrix.settings import SETTING_NAMES, Settings

log = logging.getLogger(__name__)

_KEYS = ("matrix", *SETTING_NAMES)
_ANCHOR_PREFIXES = ("x-", ".")  # of a key that is only a place to keep anchors
_WORKFLOW_KEYS = ("strategy", "jobs", "on", "steps", "runs-on", "fail-fast", "max-parallel")


@dataclass(frozen=True)
class Matrix:
    cells: list[Cell]
    settings: Settings
    root: Path  # absolute: where the relative paths in it start
    file: Path | None = None
    lines: Mapping[str, int | None] = field(default_factory=dict, compare=False)  # of the settings that the file gave


def load_matrix(path: Path, flags: Mapping[str, str] = {}, environ: Mapping[str, str] = os.environ) -> Matrix:
    """Read a matrix file. `flags` holds settings by name, and beats REPROMATRIX_<NAME>, which beats the file."""
    overrides = read_settings.read_overrides(flags, environ)
    _require_file(path)
    with yaml_file.reading(path) as document:
        keys = _top_level(document)
        if "matrix" not in keys:
            raise document.error("There is no 'matrix'. Add one, such as 'matrix: {torch: [2.5.1, 2.6.0]}'.")
        blocks = keys.pop("matrix")
        root = path.parent.resolve()
        settings = read_settings.from_file(keys, root, environ, overrides)
        cells = _cells(blocks)
    log.debug("cells in %s: %d", path, len(cells))
    lines = {name: node.line for name, node in keys.items() if name not in overrides}
    return Matrix(cells, settings, root, file=path, lines=lines)


def matrix_from_blocks(
    blocks: Sequence[Mapping[str, object]],
    root: Path,
    flags: Mapping[str, str] = {},
    environ: Mapping[str, str] = os.environ,
) -> Matrix:
    """Return a matrix that has no file."""
    cells = _cells(Node.of(blocks))
    settings = load_settings(None, flags, environ)
    return Matrix(cells, settings, root.absolute())


def load_settings(
    path: Path | None, flags: Mapping[str, str] = {}, environ: Mapping[str, str] = os.environ
) -> Settings:
    """Read the settings alone. The file's blocks are not read, and it need not have any."""
    overrides = read_settings.read_overrides(flags, environ)
    if path is None:
        return read_settings.from_file({}, Path.cwd(), environ, overrides)
    _require_file(path)
    with yaml_file.reading(path) as document:
        keys = _top_level(document)
        keys.pop("matrix", None)
        return read_settings.from_file(keys, path.parent.resolve(), environ, overrides)


def _require_file(path: Path) -> None:
    with suppress(OSError):  # reading it will say why
        if path.is_dir():
            raise InputError(f"This is a folder. Name the file, such as {path / 'matrix.yaml'}.", file=path)
        if not path.exists():
            neighbours = [neighbour.name for neighbour in path.parent.glob("*.y*ml")]
            advice = did_you_mean(path.name, neighbours) or " 'repromatrix init' writes one, and -m names another."
            raise InputError(f"There is no such file.{advice}", file=path)


def _cells(blocks: Node) -> list[Cell]:
    if not blocks.items():
        raise blocks.error("'matrix' is empty. Indent its axes below it, such as 'torch: [2.5.1, 2.6.0]'.")
    cells = expand(read_block(node) for node in blocks.items())
    if not cells:
        raise blocks.error("'exclude' removes every cell. A rule removes the cells that meet all of its terms.")
    return cells


def _top_level(document: Node) -> dict[str, Node]:
    """Return 'matrix' and the settings, by their normal names."""
    if document.value is None:
        return {}
    keys: dict[str, Node] = {}
    for pair in document.pairs("The file is a map of settings, with the axes under 'matrix:'."):
        name = names.fold(pair.key).replace("_", "-")
        if name.startswith(_ANCHOR_PREFIXES):
            continue
        if name not in _KEYS:
            raise pair.key_node.error(_not_a_setting(pair.key, name))
        if name in keys:
            raise repeated(pair.key_node, keys[name])
        keys[name] = pair.value
    return keys


def _not_a_setting(key: str, name: str) -> str:
    if name in _WORKFLOW_KEYS:
        return f"{key!r} belongs to a GitHub workflow. Keep only its 'matrix:', at the top of this file."
    if names.is_axis(key) or name in OTHER_BLOCK_KEYS:
        return f"{key!r} belongs in a block. Indent it under 'matrix:'."
    advice = did_you_mean(name, _KEYS)
    if not advice:
        advice = f" The keys are {', '.join(_KEYS)}. A key that only holds anchors starts with 'x-'."
    return f"{key!r} is not a setting.{advice}"
