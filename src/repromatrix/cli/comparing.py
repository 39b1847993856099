"""Joins the sampling of `compare` to the engine, for each command that takes --by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from repromatrix.matrix.cell import Cell
from repromatrix.results.records import Run, RunKind
from repromatrix.results.samples.questions import Question
from repromatrix.run.options import RunOptions
from repromatrix.triage.bisect.differences import Pair
from repromatrix.triage.compare import answer, questions_for
from repromatrix.triage.compare.comparison import Comparison, unclear, weightiest
from repromatrix.triage.compare.sampling import take_samples

if TYPE_CHECKING:
    from repromatrix.incell.wire import By
    from repromatrix.run.engine import Engine
    from repromatrix.run.inputs import Inputs


def sample(
    engine: Engine, by: By, cells: Sequence[Cell], *, baseline: str | None = None, rounds: int | None = None
) -> None:
    """Run the cells in turn, until they can be compared. The engine must run one job at a time."""

    def compare() -> Sequence[Comparison]:
        run = engine.read()
        cell_ids = list(dict.fromkeys(record.id for record in run.cells if record.selected))
        return answer(run, questions_about(run, by, cell_ids, baseline))

    with engine.opened(cells) as open_cells:
        take_samples(open_cells, by, compare, rounds, engine.progress.stage)


def compare_pair(
    inputs: Inputs, results: Path, cells: Mapping[str, Cell], rounds: int | None, before: str, after: str
) -> Pair:
    """Compare two of the cells in a run of their own, so that no earlier sample counts."""
    from repromatrix.run.engine import Engine

    by = inputs.compared_by
    assert by
    pair = [cells[before], cells[after]]
    with Engine(inputs, RunOptions(results, RunKind.BISECT, jobs=1)) as engine:
        sample(engine, by, pair, baseline=pair[0].id, rounds=rounds)
        run = engine.read()
        comparisons = answer(run, questions_about(run, by, [cell.id for cell in pair], pair[0].id))

    obstacles = {}
    for version, cell in zip((before, after), pair, strict=True):
        entries = [entry for each in comparisons for entry in each.entries if entry.cell.id == cell.id]
        if not any(entry.samples for entry in entries):
            reasons = [record.reason for record in run.cells if record.id == cell.id]
            obstacles[version] = entries[0].judgement.detail if entries else reasons[0] or "it has no result"
    judgements = [entry.judgement for each in comparisons for entry in each.others]
    return Pair(before, after, weightiest(judgements or [unclear("neither has a result")]), obstacles)


def questions_about(run: Run, by: By, cells: Sequence[str], baseline: str | None) -> list[Question]:
    """Ask about each script and test. A file that failed as a whole on some cells is shown by its tests."""
    results = [result for result in run.results if result.cell in cells]
    files_with_tests = {result.file for result in results if result.repro != result.file}
    passed = {result.repro for result in results if result.passes}
    repros = [result.repro for result in results if result.repro in passed or result.repro not in files_with_tests]
    return questions_for(run, by, cells, baseline, repros)
