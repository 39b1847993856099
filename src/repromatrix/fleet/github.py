"""`repromatrix plan --format github`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from repromatrix.fleet.runners import github_runners, make_shards
from repromatrix.matrix.cell import Cell
from repromatrix.repros.discover import support_digest
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header
from repromatrix.run.cell.setup import mask_for
from repromatrix.run.inputs import Project
from repromatrix.run.recorder import masked
from repromatrix.util.text import count, one_line


def print_shards(project: Project, cells: Sequence[Cell], results: Path | None, rerun: list[str]) -> None:
    """One line, which is a job's `strategy.matrix`. What no runner can take goes to standard error."""
    shards, unrouted = make_shards(cells, github_runners(project.matrix.settings.runners))
    if results:
        _store(project, unrouted, results, rerun)
    jobs = [
        {"name": shard.name, "labels": shard.runner.labels, "cells": ",".join(cell.id for cell in shard.cells)}
        for shard in shards
    ]
    click.echo(json.dumps({"include": jobs}))
    routed = f"{len(cells) - len(unrouted)} of {count(len(cells), 'cell')} go to {count(len(shards), 'job')}."
    click.echo(routed + (" These do not:" if unrouted else ""), err=True)
    for cell, reason in unrouted.items():
        click.echo(f"  {cell}: {one_line(reason)}", err=True)


def _store(project: Project, unrouted: Mapping[str, str], results: Path, rerun: list[str]) -> None:
    """A run with no results, to merge with the shards: it gives the table its reasons, even if no shard arrives."""
    settings, mask = project.matrix.settings, mask_for(project)
    header = Header(
        store.new_run_id(),
        store.now(),
        simulated=settings.simulated,
        partial=True,
        rerun=mask.fields(rerun),
        support=support_digest(project.repros, project.matrix.root, settings.pytest_args),
    )
    records = [
        masked(CellRecord(cell.id, dict(cell.declared), "not-run", unrouted.get(cell.id, Absence.NOT_SELECTED)), mask)
        for cell in project.matrix.cells
    ]
    store.RunWriter(results, header, records).finish()
