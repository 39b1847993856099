"""`repromatrix compare`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import click

from repromatrix.cli.comparing import questions_about, sample
from repromatrix.cli.options import (
    backend_option,
    blocks_for,
    by_option,
    cells_option,
    format_option,
    given,
    hold_until_exit,
    interpreter_option,
    matrix_option,
    print_json,
    rerun_arguments,
    results_option,
    torch_option,
)
from repromatrix.errors import ExitCode, InputError
from repromatrix.incell.wire import By
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import one_cell, select_cells
from repromatrix.report.formats.comparisons import as_text
from repromatrix.repros.repro import covers
from repromatrix.results.records import FORMAT, Run
from repromatrix.results.samples.questions import Question, add_questions
from repromatrix.results.store import find_run
from repromatrix.run.options import RunOptions
from repromatrix.triage.compare import answer, questions_for


@click.command("compare")
@click.argument("repro")
@by_option(default=By.OUTPUT, help="What to compare.")
@click.option("--baseline", metavar="CELL", help="By its id or its torch version.  [default: the first cell]")
@matrix_option
@cells_option
@torch_option
@interpreter_option
@backend_option
@click.option("--timeout", metavar="SECONDS", help="For one run of the repro.")
@click.option("--repeat", type=click.IntRange(2), metavar="N", help="Processes on each cell.  [default: as needed]")
@click.option("--run", "stored", metavar="RUN", help="Run nothing, and compare what this run holds, such as a merge.")
@results_option
@format_option("table", "json")
def command(
    repro: str,
    by: By,
    baseline: str | None,
    matrix_file: Path | None,
    selectors: tuple[str, ...],
    torches: tuple[str, ...],
    interpreters: tuple[str, ...],
    repeat: int | None,
    stored: str | None,
    results: Path,
    output_format: str,
    **settings: str | None,
) -> ExitCode:
    """Compare REPRO's output, recorded values, time or memory across the cells.

    Exits 1 if a cell differs, and 5 if nothing could be compared.
    """
    flags = given(**settings)
    if stored:
        if matrix_file or torches or interpreters or repeat or flags:
            raise InputError("--run compares what is stored. Beside it, choose cells with --cells alone.")
        run = find_run(results, stored)
        cells = select_cells(_cells_of(run), selectors)
        baseline_id = _baseline_among(cells, baseline)
    else:
        from repromatrix.run.engine import Engine
        from repromatrix.run.inputs import read_inputs

        inputs = read_inputs(matrix_file, flags, blocks=blocks_for(torches, interpreters), repros=[repro])
        cells = select_cells(inputs.matrix.cells, selectors)
        baseline_id = _baseline_among(cells, baseline)
        rerun = rerun_arguments(matrix_file, torches, interpreters, flags)
        with Engine(inputs.to_compare(by), RunOptions(results, selected=cells, jobs=1, rerun=rerun)) as engine:
            hold_until_exit(engine.read().folder)
            sample(engine, by, engine.runnable_cells(), baseline=baseline_id, rounds=repeat)
        run = engine.read()

    cell_ids = [cell.id for cell in cells]
    questions = questions_about(run, by, cell_ids, baseline_id)
    if stored:
        questions = _those_about(repro, questions, run)
    questions = questions or questions_for(run, by, cell_ids, baseline_id, [repro])
    _remember(run, questions)
    return _show(run, questions, output_format)


def _cells_of(run: Run) -> list[Cell]:
    return list({record.id: Cell(record.id, record.declared) for record in run.cells if record.selected}.values())


def _baseline_among(cells: Sequence[Cell], wanted: str | None) -> str | None:
    return one_cell(cells, wanted, "--baseline").id if wanted else None


def _those_about(repro: str, questions: Sequence[Question], run: Run) -> list[Question]:
    file, colons, test = repro.partition("::")
    path = os.path.normpath(file)
    about = []
    for question in questions:
        if covers(path + colons + test, question.repro) or Path(question.repro).is_relative_to(path):
            about.append(question)
    if not about:
        raise InputError(f"run {run.header.run} has no result for {repro}. `repromatrix report` names those it has.")
    return about


def _remember(run: Run, questions: Sequence[Question]) -> None:
    """Store the questions, so that `explain`, the Markdown and the site show their answers."""
    assert run.folder
    try:
        add_questions(run.folder, questions)
    except OSError as error:
        click.echo(f"repromatrix: reports will not show this comparison: {error.strerror}.", err=True)


def _show(run: Run, questions: Sequence[Question], output_format: str) -> ExitCode:
    comparisons = answer(run, questions)
    if output_format == "json":
        repros = [comparison.as_json() for comparison in comparisons]
        first = questions[0]
        document = {"format": FORMAT, "by": first.by, "baseline": first.baseline, "repros": repros}
        print_json({**document, "simulated": run.header.simulated})
    else:
        if run.header.simulated:
            click.echo("SIMULATED: this run stages a fault.")
        click.echo(as_text(comparisons))
    if any(comparison.differs for comparison in comparisons):
        return ExitCode.FAILED
    if any(comparison.compared_something for comparison in comparisons):
        return ExitCode.OK
    return ExitCode.NOTHING_MEASURED
