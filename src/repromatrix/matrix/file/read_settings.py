"""Reads each setting from a flag, the environment or the file, in that order of precedence."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from repromatrix.errors import CellUnavailable, InputError
from repromatrix.matrix.cell import BlockSettings
from repromatrix.matrix.file.given import Given
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.file.setting_readers import BLOCK_READERS, READERS
from repromatrix.matrix.settings import SETTING_NAMES, Settings

log = logging.getLogger(__name__)


class _Override(NamedTuple):
    origin: str  # the flag or the variable
    text: str


def read_overrides(flags: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, object]:
    """Return the settings that flags and REPROMATRIX_ variables give, by name."""
    overrides = _from_variables(environ) | _from_flags(flags)
    values = {}
    for name, override in overrides.items():
        log.debug("the setting %s comes from %s", name, override.origin)
        in_flag = override.origin.startswith("--")
        given = Given(name, Node(override.text), folder=Path.cwd(), environ=environ, in_file=False, in_flag=in_flag)
        try:
            values[name] = _read(given)
        except InputError as error:
            raise InputError(error.cause, file=override.origin) from None
    return values


def from_file(
    nodes: Mapping[str, Node], root: Path, environ: Mapping[str, str], overrides: Mapping[str, object]
) -> Settings:
    """Return the file's settings, with `overrides` in place of those that it names."""
    values: dict[str, Any] = dict(overrides)
    for name, node in nodes.items():
        given = Given(name, node, folder=root, environ=environ, in_file=True)
        if name in overrides:
            _check(given)
        else:
            log.debug("the setting %s comes from line %s of the file", name, node.line)
            values[name] = _read(given)
    if values.get("tests"):
        values.setdefault("repros", ())
    fields = {name.replace("-", "_"): value for name, value in values.items()}
    return Settings(**fields)


def from_block(nodes: Mapping[str, Node]) -> BlockSettings:
    values: dict[str, Any] = {}
    for name, node in nodes.items():
        with node:
            given = Given(name, node, folder=Path(), environ={}, in_file=True)  # none holds a variable or a lone path
            values[name.replace("-", "_")] = BLOCK_READERS[name](given)
    return BlockSettings(**values)


def _from_variables(environ: Mapping[str, str]) -> dict[str, _Override]:
    overrides = {}
    for name in SETTING_NAMES:
        variable = "REPROMATRIX_" + name.upper().replace("-", "_")
        text = environ.get(variable, "")
        if text.strip():  # an empty variable gives no setting
            overrides[name] = _Override(variable, text)
    return overrides


def _from_flags(flags: Mapping[str, str]) -> dict[str, _Override]:
    overrides = {}
    for flag, text in flags.items():
        name = flag.replace("_", "-")
        overrides[name] = _Override(f"--{name}", text)
    return overrides


def _read(given: Given) -> object:
    with given.node:
        try:
            return READERS[given.name](given)
        except CellUnavailable as unset_variable:
            raise InputError(f"{given.name} {unset_variable}. Set it, or write the value in full.") from None


def _check(overridden: Given) -> None:
    """Report a mistake in a value that will not be used. A variable that only it needs may be unset."""
    with overridden.node, suppress(CellUnavailable):
        READERS[overridden.name](overridden)
