"""Options and output that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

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


def format_option(*formats: str) -> Any:
    """The first format is the default."""
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))
