"""`repromatrix plan`."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path

import click

from repromatrix.cli.options import cells_option, format_option, matrix_option, print_json
from repromatrix.cli.project import open_project
from repromatrix.cli.selection import blocks_for, cell_options, given
from repromatrix.errors import InputError
from repromatrix.fleet.github import print_shards
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.results.records import FORMAT, Absence, CellRecord
from repromatrix.run.planner import Planner
from repromatrix.util.text import count, one_line

WIDEST_ID = 36


@click.command("plan")
@matrix_option
@cells_option
@cell_options
@format_option("table", "json", "github")
@click.option(
    "--results",
    type=click.Path(path_type=Path, file_okay=False),
    help="With --format github: store there why cells have no runner, as a run to merge with the shards.",
)
def command(
    matrix_file: Path | None,
    selectors: tuple[str, ...],
    torches: tuple[str, ...],
    interpreters: tuple[str, ...],
    backend: str | None,
    output_format: str,
    results: Path | None,
) -> int:
    """List the cells, which can run here, why the others cannot, and the disk that a run needs. Installs nothing.

    --format github routes the cells to the matrix's `runners` instead, and prints a matrix of jobs for GitHub Actions.
    """
    if results and output_format != "github":
        raise InputError("plan stores nothing but with --format github. Leave --results out.")
    project = open_project(
        matrix_file, given(backend=backend), blocks=blocks_for(torches, interpreters), needs_repros=False
    )
    cells = select_cells(project.matrix.cells, selectors)
    if output_format == "github":
        print_shards(project, cells, results, ["-m", str(matrix_file)] if matrix_file else [])
        return 0
    planner = Planner(project)
    records = [planner.record(cell) for cell in cells]
    runnable = [cell for cell, record in zip(cells, records, strict=True) if _obstacle(record) is None]
    disk = planner.disk_needed(runnable)
    if output_format == "json":
        listed = [
            {"id": one.id, "declared": one.declared, "runnable": not _obstacle(one), "reason": _obstacle(one)}
            for one in records
        ]
        print_json({"format": FORMAT, "cells": listed, "disk": disk})
    else:
        _print_cells(records)
        click.echo(f"\n{len(runnable)} of {count(len(cells), 'cell')} can run here. {_disk_sentence(disk, planner)}")
    return 0


def _obstacle(record: CellRecord) -> str | None:
    return None if record.reason == Absence.PENDING else record.reason


def _print_cells(records: Sequence[CellRecord]) -> None:
    width = min(WIDEST_ID, max(len(record.id) for record in records)) + 2
    columns = max(shutil.get_terminal_size().columns, 2 * width)
    lines = []
    for record in records:
        verdict = one_line(_obstacle(record) or "can run")
        first = record.id.ljust(width) if len(record.id) < width else f"{record.id}\n{' ' * width}"
        lines.append(first + f"\n{' ' * width}".join(textwrap.wrap(verdict, columns - width)))
    click.echo("\n".join(lines))


def _disk_sentence(needed: int, planner: Planner) -> str:
    if not needed:
        return "Nothing needs to be installed."
    folder = next(one for one in (planner.cache.root, *planner.cache.root.parents) if one.exists())
    at_once = min(needed, planner.settings.cache_limit)
    limited = f", {at_once / 2**30:.3g} GB at a time" if at_once < needed else ""
    free = shutil.disk_usage(folder).free
    return f"A run needs about {needed / 2**30:,.1f} GB of disk{limited}; {free / 2**30:,.0f} GB is free."
