"""Splits a matrix into shards, each of which is one job of GitHub Actions."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.errors import CellUnavailable, InputError
from repromatrix.fleet.runners import runner_for
from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.matrix.settings import Runner
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header, Status
from repromatrix.run.inputs import Inputs
from repromatrix.run.masks import mask_for, masked, masked_arguments
from repromatrix.stack import builds

log = logging.getLogger(__name__)

MOST_SHARDS = 250  # GitHub allows 256 jobs, and the nightly has some of its own
LONGEST_RUNNER_NAME = 40
_UNSAFE_IN_A_NAME = re.compile(r"[^A-Za-z0-9_]+")

Batch = list[Cell]


@dataclass(frozen=True)
class Shard:
    name: str  # safe as the name of a folder or an artifact
    runner: Runner
    cells: list[Cell]


def make_shards(
    cells: Sequence[Cell], runners: Sequence[Runner], why_no_build: Callable[[Cell], str | None] = builds.why_no_build
) -> tuple[list[Shard], dict[str, str]]:
    """Return the shards, and why each of the other cells has no runner."""
    routed: defaultdict[Runner, list[Cell]] = defaultdict(list)
    unrouted = {}
    for cell in cells:
        if no_build := why_no_build(cell):
            unrouted[cell.id] = no_build
            continue
        try:
            runner = runner_for(cell, runners)
        except CellUnavailable as error:
            unrouted[cell.id] = str(error)
        else:
            log.debug("[%s] goes to the runner %s", cell.id, runner.name)
            routed[runner].append(cell)
    if len(routed) > MOST_SHARDS:
        raise InputError(f"these cells need {len(routed)} runners, and a night has {MOST_SHARDS} jobs. Use --cells.")

    batches = {runner: _batches_by_download(its_cells) for runner, its_cells in routed.items()}
    _join_until_within_limit(list(batches.values()))

    shards: list[Shard] = []
    for runner, its_batches in batches.items():
        safe_name = _UNSAFE_IN_A_NAME.sub("-", runner.name)[:LONGEST_RUNNER_NAME]
        for batch in its_batches:
            shards.append(Shard(f"{len(shards) + 1}-{safe_name}", runner, batch))
    return shards, unrouted


def _batches_by_download(cells: Sequence[Cell]) -> list[Batch]:
    """Group the cells that download the same things."""
    batches: defaultdict[Hashable, Batch] = defaultdict(list)
    for cell in cells:
        batches[_downloads(cell)].append(cell)
    return list(batches.values())


def _downloads(cell: Cell) -> Hashable:
    if cell.python_source is PythonSource.INTERPRETER:
        return None
    if not cell.get("torch") and not cell.get("image"):
        return None
    return cell.get("torch"), cell.get("python"), builds.build_tag(cell), cell.get("image")


def _join_until_within_limit(batches_of_runners: list[list[Batch]]) -> None:
    """Join the two smallest batches of the runner that has the most, as often as it takes."""
    excess = sum(len(batches) for batches in batches_of_runners) - MOST_SHARDS
    for _ in range(excess):
        busiest = max(batches_of_runners, key=len)
        busiest.sort(key=len, reverse=True)
        busiest.append(busiest.pop() + busiest.pop())


def store_plan(inputs: Inputs, unrouted: Mapping[str, str], results: Path, rerun: list[str]) -> None:
    """Store a run with no results. Merged with the shards, it gives the table its reasons even if none arrives."""
    mask = mask_for(inputs)
    header = Header(
        run=store.new_run_id(),
        started=store.now(),
        simulated=inputs.settings.simulated,
        partial=True,
        rerun=masked_arguments(rerun, mask),
    )
    records = []
    for cell in inputs.matrix.cells:
        reason = unrouted.get(cell.id, Absence.NOT_SELECTED)
        records.append(masked(CellRecord.of(cell, Status.NOT_RUN, reason), mask))
    store.RunWriter(results, header, records).finish()
