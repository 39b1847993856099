"""`repromatrix explain`."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_json, results_option
from repromatrix.errors import ExitCode
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.results.records import FORMAT, Run
from repromatrix.results.store import find_run
from repromatrix.triage.compare.stored import own_comparisons
from repromatrix.triage.explain import Explanation, explain, roll_up
from repromatrix.triage.explain.differences import explain_differences
from repromatrix.util.text import count, plain

log = logging.getLogger(__name__)


@click.command("explain")
@click.argument("reference", metavar="[RUN]", required=False)
@click.option(
    "--cells",
    "selectors",
    multiple=True,
    metavar="ID|CONDITION",
    help="Explain what fails on these cells, with their workarounds. The other cells are still evidence.",
)
@results_option
@format_option("text", "json")
def command(reference: str | None, selectors: tuple[str, ...], results: Path, output_format: str) -> ExitCode:
    """For each failing repro, the smallest rule that separates failing from passing cells.

    After `compare`, it does the same for the cells that differ.

    RUN is a run's id or folder, or a results folder. The default is the last run.
    """
    run = find_run(results, reference)
    log.debug("explaining run %s", run.header.run)
    wanted_cells = _selected_ids(run, selectors) if selectors else None
    explanations = [*explain(run, wanted_cells), *explain_differences(run, own_comparisons(run), wanted_cells)]

    if output_format == "json":
        repros = [explanation.as_json() for explanation in explanations]
        print_json({"format": FORMAT, "simulated": run.header.simulated, "repros": repros})
        return ExitCode.OK

    if run.header.simulated:
        click.echo("SIMULATED: this run stages a fault.")
    for explanation in roll_up(explanations):
        click.echo("\n".join(_lines(explanation)))
    if not explanations:
        click.echo(_nothing_failed(run, wanted_cells))
    return ExitCode.OK


def _selected_ids(run: Run, selectors: Sequence[str]) -> set[str]:
    # A cell that ran on several stacks has several records.
    cells = {record.id: Cell(record.id, record.declared) for record in run.cells}
    selected = select_cells(list(cells.values()), selectors)
    log.debug("--cells selects %d of the run's %d cells", len(selected), len(cells))
    return {cell.id for cell in selected}


def _lines(explanation: Explanation) -> Iterator[str]:
    yield plain(explanation.title)
    yield f"  {explanation.rule}"
    for workaround in explanation.workarounds:
        yield f"  workaround: {plain(str(workaround))}"
    if explanation.next_cell:
        yield f"  next: {explanation.next_cell}"


def _nothing_failed(run: Run, wanted_cells: set[str] | None) -> str:
    results = run.results
    if wanted_cells is not None:
        results = [result for result in results if result.cell in wanted_cells]
    measured = sum(result.measured for result in results)

    hint = "`repromatrix report` says what was skipped, not run or could not be judged."
    if not measured:
        return f"Nothing was measured. {hint}"
    summary = f"No failure among {count(measured, 'measured result')}."
    if measured == len(results):
        return summary
    return f"{summary} {hint}"
