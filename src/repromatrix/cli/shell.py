"""`repromatrix shell`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli.options import (
    backend_option,
    blocks_for,
    given,
    interpreter_option,
    matrix_option,
    torch_option,
)
from repromatrix.errors import InputError
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.util.text import some

MOST_NAMED = 8


@click.command("shell")
@click.argument("cell")
@click.argument("program", metavar="[-- COMMAND...]", nargs=-1)
@matrix_option
@torch_option
@interpreter_option
@backend_option
def command(
    cell: str,
    program: tuple[str, ...],
    matrix_file: Path | None,
    torches: tuple[str, ...],
    interpreters: tuple[str, ...],
    backend: str | None,
) -> int:
    """Open a shell, or run COMMAND, with a cell's environment, variables and GPUs.

    CELL is an id, or a condition that one cell meets.
    """
    from repromatrix.run.cell.shell import open_shell
    from repromatrix.run.inputs import read_inputs

    blocks = blocks_for(torches, interpreters)
    inputs = read_inputs(matrix_file, given(backend=backend), blocks=blocks, needs_repros=False)
    cells = select_cells(inputs.matrix.cells, [cell])
    if len(cells) > 1:
        ids = some([match.id for match in cells], MOST_NAMED)
        raise InputError(f"'{cell}' matches {len(cells)} cells. Name one: {ids}.")
    (chosen,) = cells

    def say(text: str) -> None:
        click.echo(f"[{chosen.id}] {text}", err=True)

    return open_shell(inputs, chosen, program, say)
