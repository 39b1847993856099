"""`repromatrix explain`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_json, results_option
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.results.records import FORMAT, Run
from repromatrix.results.store import find_run
from repromatrix.triage.explain import explain, roll_up
from repromatrix.util.text import count, plain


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
def command(reference: str | None, selectors: tuple[str, ...], results: Path, output_format: str) -> int:
    """For each failing repro, the smallest rule that separates failing from passing cells.

    RUN is a run's id or folder, or a results folder. The default is the last run.
    """
    run = find_run(results, reference)
    wanted = None
    if selectors:
        cells = {record.id: Cell(record.id, record.declared) for record in run.cells}
        wanted = {cell.id for cell in select_cells(list(cells.values()), selectors)}
    explanations = explain(run, wanted)
    if output_format == "json":
        repros = [one.as_json() for one in explanations]
        print_json({"format": FORMAT, "simulated": run.header.simulated, "repros": repros})
        return 0
    if run.header.simulated:
        click.echo("SIMULATED: this run stages a fault.")
    for one in roll_up(explanations):
        click.echo(f"{plain(one.repro)}\n  {one.rule}")
        for workaround in one.workarounds:
            click.echo(f"  workaround: {plain(str(workaround))}")
        if one.next_cell:
            click.echo(f"  next: {one.next_cell}")
    if not explanations:
        click.echo(_nothing_failed(run, wanted))
    return 0


def _nothing_failed(run: Run, wanted: set[str] | None) -> str:
    results = [result for result in run.results if wanted is None or result.cell in wanted]
    measured = sum(result.measured for result in results)
    verdict = f"No failure among {count(measured, 'measured result')}." if measured else "Nothing was measured."
    if measured and measured == len(results):
        return verdict
    return f"{verdict} `repromatrix report` says what was skipped, not run or could not be judged."
