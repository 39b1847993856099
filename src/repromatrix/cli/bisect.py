"""`repromatrix bisect`: joins the search to the engine that runs one cell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from repromatrix.cli.options import (
    existing_matrix,
    format_option,
    given,
    matrix_option,
    print_json,
    require_linux,
    results_option,
)
from repromatrix.errors import InputError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.load import load_matrix
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.words import setting
from repromatrix.results.records import RunKind
from repromatrix.stack.builds import why_no_build
from repromatrix.triage.bisect.question import Held, Question, cell_at, held_axes, read_question, values_to_search
from repromatrix.triage.bisect.search import Bisection, Search
from repromatrix.triage.bisect.text import paragraph
from repromatrix.triage.bisect.trials import PASS, Judge, Trial
from repromatrix.util.text import count, listed, plain

if TYPE_CHECKING:
    from repromatrix.run.engine import Engine


@click.command("bisect")
@click.argument("repro")
@click.option("--torch", metavar="A..B", help="Search every release from A to B. Beside --axis: the version to hold.")
@click.option("--axis", metavar="NAME=A..B", help="Search a package or another axis. NAME=A,B,C lists the values.")
@click.option("--bad", metavar="VERSION", help="A version that fails: search outward from it for both edges.")
@click.option("--match", metavar="REGEX", help="Only a failure with this in its message is the bug.")
@click.option("--cells", "selectors", multiple=True, metavar="ID|CONDITION", help="What to hold, such as cuda=12.4.")
@click.option("--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Run the repro N times on each.")
@click.option("--backend", metavar="NAME", help="auto, docker, apptainer or local.")
@click.option("--isolation", metavar="NAME", help="fork, fresh or xdist.")
@click.option("--timeout", metavar="SECONDS", help="For one run of the repro.")
@matrix_option
@results_option
@format_option("text", "json")
def command(
    repro: str,
    torch: str | None,
    axis: str | None,
    bad: str | None,
    match: str | None,
    selectors: tuple[str, ...],
    repeat: int,
    matrix_file: Path | None,
    results: Path,
    output_format: str,
    **settings: str | None,
) -> int:
    """Find the version at which REPRO's outcome changes. Exits 5 if it finds none."""
    require_linux()
    from repromatrix.run.engine import Engine
    from repromatrix.run.inputs import read_inputs
    from repromatrix.run.options import RunOptions

    question, pattern = read_question(torch, axis, bad), _pattern(match)
    flags, file = given(**settings), existing_matrix(matrix_file)
    cells = load_matrix(file, flags).cells if file else []
    held = held_axes(question, cells, selectors)
    # The file gives its settings; the cells come from the search.
    inputs = read_inputs(matrix_file, flags, blocks=[{"cuda": "cpu"}], repros=[repro])
    with Engine(inputs, RunOptions(results, RunKind.BISECT, repeat=repeat)) as engine:
        values, start = values_to_search(question, held, _offered(question, held, cells, engine))
        click.echo(_intent(question.axis, values, held), err=True)
        search = _search({value: cell_at(question, held, value) for value in values}, question, pattern, engine)
        try:
            found = search.outward_from(start) if start else search.between_ends()
        except KeyboardInterrupt:
            click.echo("Interrupted. The environments built so far stay cached for the next try.", err=True)
            raise
    text = paragraph(found, repro, question.axis)
    if output_format == "json":
        print_json({**found.as_json(), "paragraph": text, "simulated": inputs.settings.simulated})
    else:
        click.echo(f"SIMULATED: {text}" if inputs.settings.simulated else text)
    if not found.changes:
        click.echo(_advice(found, question), err=True)
    return 0 if found.changes else 5


def _pattern(match: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(match) if match else None
    except re.error as error:
        literal = shlex.quote(re.escape(match or ""))
        raise InputError(f"--match is a regular expression: {error}. For this very text, write {literal}.") from error


def _offered(question: Question, held: Held, cells: Sequence[Cell], engine: Engine) -> list[str]:
    if question.asks_the_index:
        return engine.releases(question.axis.removeprefix("packages."), make_cell(held))
    return [value for cell in cells if (value := cell.get(question.axis))]


def _intent(axis: str, values: Sequence[str], held: Held) -> str:
    holding = [setting(name, value) for name, value in make_cell(held).declared.items()]
    span = f"{setting(axis, values[0])} to {values[-1]} ({count(len(values), 'version')})"
    return plain(f"Searching {span}" + (f", holding {listed(holding, limit=12)}." if holding else "."))


def _search(cells: Mapping[str, Cell], question: Question, pattern: re.Pattern[str] | None, engine: Engine) -> Search:
    def run(value: str) -> Trial:
        trial = Trial(value, *engine.run_cell(cells[value]))
        verdict = Judge(pattern, hold_flavour=False).verdict(trial)
        said = f"{verdict.outcome} ({plain(verdict.message, 120)})" if verdict.message else verdict.outcome
        engine.progress.say(f"{setting(question.axis, value)}: {said}")
        return trial

    return Search(
        list(cells),
        run,
        is_cached=lambda value: engine.is_cached(cells[value]),
        unavailable={value: why for value, cell in cells.items() if (why := why_no_build(cell))},
        match=pattern,
        hold_flavour=question.axis == "torch",
    )


def _advice(found: Bisection, question: Question) -> str:
    judged = [step for step in found.steps if step.verdict.state is not None]
    if not judged:
        return "Next: mend what is named above, and run this again."
    if judged[0].verdict.state == PASS and question.bad:
        return "Next: hold more of the reporter's stack with --cells, or try --repeat 10 if it fails only at times."
    if judged[0].verdict.state == PASS:
        return "Next: if a version between these fails, give it with --bad VERSION."
    if question.bad or found.sought:
        return "Next: check --match, widen the range, or vary something else with --axis."
    return f"Next: search outward, with --bad {shlex.quote(judged[0].version)} in place of the range."
