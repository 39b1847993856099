"""`repromatrix plan`."""

from __future__ import annotations

import json
import shutil
import textwrap
import threading
from collections.abc import Sequence
from pathlib import Path

import click

from repromatrix.cli.options import (
    backend_option,
    blocks_for,
    cells_option,
    format_option,
    given,
    interpreter_option,
    matrix_option,
    print_json,
    torch_option,
)
from repromatrix.envs.cache import cache_folder
from repromatrix.errors import ExitCode, InputError
from repromatrix.fleet.github import make_shards, store_plan
from repromatrix.fleet.runners import github_runners
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.settings import Settings
from repromatrix.results.records import FORMAT, CellRecord
from repromatrix.run.inputs import Inputs, read_inputs
from repromatrix.run.planner import Planner
from repromatrix.run.published import PublishedBuilds
from repromatrix.run.tools import make_tools
from repromatrix.util.text import count, one_line

WIDEST_ID = 36
GB = 2**30


@click.command("plan")
@matrix_option
@cells_option
@torch_option
@interpreter_option
@backend_option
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
    blocks = blocks_for(torches, interpreters)
    inputs = read_inputs(matrix_file, given(backend=backend), blocks=blocks, needs_repros=False)
    cells = select_cells(inputs.matrix.cells, selectors)
    if output_format == "github":
        _plan_for_github(inputs, cells, results, matrix_file)
    else:
        _plan_for_this_host(inputs, cells, as_json=output_format == "json")
    return ExitCode.OK


def _plan_for_this_host(inputs: Inputs, cells: Sequence[Cell], *, as_json: bool) -> None:
    planner = Planner(inputs.settings, make_tools(inputs, threading.Event()), offline=True)
    records = [planner.record(cell) for cell in cells]
    runnable = [cell for cell, record in zip(cells, records, strict=True) if record.pending]
    disk = planner.disk_needed(runnable)
    if as_json:
        print_json({"format": FORMAT, "cells": [_as_json(record) for record in records], "disk": disk})
        return
    _print_cells(records)
    summary = f"{len(runnable)} of {count(len(cells), 'cell')} can run here."
    click.echo(f"\n{summary} {_disk_sentence(disk, inputs.settings)}")


def _obstacle(record: CellRecord) -> str | None:
    return None if record.pending else record.reason


def _as_json(record: CellRecord) -> dict[str, object]:
    return {"id": record.id, "declared": record.declared, "runnable": record.pending, "reason": _obstacle(record)}


def _print_cells(records: Sequence[CellRecord]) -> None:
    """Print each id with its answer beside it. A very long id gets a line of its own."""
    longest_id = max(len(record.id) for record in records)
    margin = min(WIDEST_ID, longest_id) + 2
    width = max(shutil.get_terminal_size().columns, 2 * margin)
    indent = " " * margin
    lines = []
    for record in records:
        first_line = record.id.ljust(margin)
        if len(record.id) >= margin:
            lines.append(record.id)
            first_line = indent
        answer = one_line(_obstacle(record) or "can run")
        lines += textwrap.wrap(answer, width, initial_indent=first_line, subsequent_indent=indent)
    click.echo("\n".join(lines))


def _disk_sentence(needed: int, settings: Settings) -> str:
    if not needed:
        return "Nothing needs to be installed."
    sentence = f"A run needs about {needed / GB:,.1f} GB of disk"
    if settings.cache_limit < needed:
        sentence += f", {settings.cache_limit / GB:.3g} GB at a time"
    folder = cache_folder(settings)
    while not folder.exists():
        folder = folder.parent
    free = shutil.disk_usage(folder).free
    return f"{sentence}; {free / GB:,.0f} GB is free."


def _plan_for_github(inputs: Inputs, cells: Sequence[Cell], results: Path | None, matrix_file: Path | None) -> None:
    """Print one line, which is a job's `strategy.matrix`. What no runner can take goes to standard error."""
    # This plan decides what runs, so it asks the index before it leaves a cell out.
    published = PublishedBuilds(inputs.settings.torch_index, make_tools(inputs, threading.Event()), may_ask=True)
    shards, unrouted = make_shards(cells, github_runners(inputs.settings.runners), published.why_no_build)
    if results:
        rerun = ["-m", str(matrix_file)] if matrix_file else []
        store_plan(inputs, unrouted, results, rerun)

    jobs = []
    for shard in shards:
        cell_ids = ",".join(cell.id for cell in shard.cells)
        jobs.append({"name": shard.name, "labels": shard.runner.labels, "cells": cell_ids})
    click.echo(json.dumps({"include": jobs}))

    summary = f"{len(cells) - len(unrouted)} of {count(len(cells), 'cell')} go to {count(len(shards), 'job')}."
    if unrouted:
        summary += " These do not:"
    click.echo(summary, err=True)
    for cell_id, reason in unrouted.items():
        click.echo(f"  {cell_id}: {one_line(reason)}", err=True)
