"""Options and output that several commands share."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from repromatrix.errors import InputError

DEFAULT_MATRIX = Path("matrix.yaml")
Command = TypeVar("Command", bound=Callable[..., Any])

matrix_option = click.option(
    "-m", "--matrix", "matrix_file", type=click.Path(path_type=Path), help="The matrix file.  [default: matrix.yaml]"
)
results_option = click.option(
    "--results",
    type=click.Path(path_type=Path, file_okay=False),
    default="results",
    envvar="REPROMATRIX_RESULTS",
    show_default=True,
    help="The results folder.",
)
cells_option = click.option(
    "--cells", "selectors", multiple=True, metavar="ID|CONDITION", help="Only these cells. Repeat it to add more."
)


def format_option(*formats: str) -> Callable[[Command], Command]:
    """The first format is the default."""
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


def existing_matrix(matrix_file: Path | None) -> Path | None:
    """For commands that work without one."""
    return matrix_file or (DEFAULT_MATRIX if DEFAULT_MATRIX.is_file() else None)


def require_linux() -> None:
    """Call it before importing anything from `run` or `backends`."""
    if sys.platform != "linux":
        raise InputError("cells run only on Linux, WSL2 included. The commands that only read files work here too.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))
