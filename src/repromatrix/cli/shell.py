"""`repromatrix shell`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli.options import matrix_option, require_linux
from repromatrix.cli.selection import blocks_for, cell_options, given
from repromatrix.errors import InputError
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.util.text import some


@click.command("shell")
@click.argument("cell")
@click.argument("program", metavar="[-- COMMAND...]", nargs=-1)
@matrix_option
@cell_options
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
    require_linux()
    from repromatrix.cli.project import open_project
    from repromatrix.run.cell.shell import open_shell

    project = open_project(
        matrix_file, given(backend=backend), blocks=blocks_for(torches, interpreters), needs_repros=False
    )
    cells = select_cells(project.matrix.cells, [cell])
    if len(cells) > 1:
        raise InputError(f"'{cell}' matches {len(cells)} cells. Name one: {some([one.id for one in cells], 8)}.")
    return open_shell(project, cells[0], program, lambda text: click.echo(f"[{cells[0].id}] {text}", err=True))
