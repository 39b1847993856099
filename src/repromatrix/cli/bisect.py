"""`repromatrix bisect`: joins the search to the engine that runs one cell."""

from __future__ import annotations

import logging
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from repromatrix.backends import backend_choices
from repromatrix.cli.comparing import compare_pair
from repromatrix.cli.options import (
    by_option,
    format_option,
    given,
    matrix_option,
    print_json,
    results_option,
)
from repromatrix.errors import ExitCode, InputError
from repromatrix.incell.wire import By
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.default import existing_matrix
from repromatrix.matrix.file.load import load_matrix
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Isolation
from repromatrix.matrix.words import setting
from repromatrix.results.records import RunKind
from repromatrix.triage.bisect import differences_text
from repromatrix.triage.bisect.bisection import Bisection
from repromatrix.triage.bisect.candidates import values_to_search
from repromatrix.triage.bisect.differences import Differences, DifferenceSearch, Pair
from repromatrix.triage.bisect.held import HeldAxes, cell_at, choose_held_axes
from repromatrix.triage.bisect.question import Question, read_question
from repromatrix.triage.bisect.search import Search
from repromatrix.triage.bisect.text import paragraph
from repromatrix.triage.bisect.trials import Behaviour, Judge, Trial
from repromatrix.util.patterns import Pattern
from repromatrix.util.text import count, listed, plain

if TYPE_CHECKING:
    from repromatrix.run.engine import Engine

log = logging.getLogger(__name__)

_MESSAGE_WIDTH = 120  # in a line of progress
_BACKEND_HELP = listed(backend_choices(), "or", limit=None) + "."


@click.command("bisect")
@click.argument("repro")
@click.option("--torch", metavar="A..B", help="Search every release from A to B. Beside --axis: the version to hold.")
@click.option("--axis", metavar="NAME=A..B", help="Search a package or another axis. NAME=A,B,C lists the values.")
@click.option("--bad", metavar="VERSION", help="A version that fails: search outward from it for both edges.")
@click.option("--match", metavar="REGEX", help="Only a failure with this in its message is the bug.")
@by_option(help="Find where this changes, as `compare` sees it, in place of the outcome.")
@click.option("--cells", "selectors", multiple=True, metavar="ID|CONDITION", help="What to hold, such as cuda=12.4.")
@click.option("--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Run the repro N times on each.")
@click.option("--backend", metavar="NAME", help=_BACKEND_HELP)
@click.option("--isolation", metavar="NAME", help="fork, fresh or xdist.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Tests at once.  [default: the cores, up to 8]")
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
    by: By | None,
    selectors: tuple[str, ...],
    repeat: int,
    jobs: int | None,
    matrix_file: Path | None,
    results: Path,
    output_format: str,
    **settings: str | None,
) -> ExitCode:
    """Find the version at which REPRO's outcome changes. Exits 5 if it finds none."""
    from repromatrix.run.engine import Engine
    from repromatrix.run.inputs import read_inputs, with_oldest_settled
    from repromatrix.run.options import RunOptions

    if by and (bad or match or jobs or settings["isolation"]):
        raise InputError(
            "--by compares two ends, one fresh process at a time. Drop --bad, --match, --isolation and -j."
        )
    question = read_question(torch, axis, bad)
    pattern = _read_pattern(match)
    flags = given(**settings)
    file = existing_matrix(matrix_file)
    matrix_cells = with_oldest_settled(load_matrix(file, flags)).cells if file else []
    held_axes = choose_held_axes(question, matrix_cells, selectors)
    log.debug("varying %s, and holding %s", question.axis, ", ".join(held_axes) or "no axis")

    # The file gives only its settings. The cells come from the search, so this block is a placeholder.
    inputs = read_inputs(matrix_file, flags, blocks=[{"cuda": "cpu"}], repros=[repro])
    options = RunOptions(results, RunKind.BISECT, repeat=repeat, jobs=jobs)
    with Engine(inputs, options) as engine:
        offered = _offered_values(question, held_axes, matrix_cells, engine)
        candidates = values_to_search(question, held_axes, offered)
        click.echo(_announcement(question.axis, candidates.values, held_axes), err=True)
        cells = {value: cell_at(question, held_axes, value) for value in candidates.values}
        if by:
            compare = partial(compare_pair, inputs.to_compare(by), results, cells, repeat if repeat > 1 else None)
            found = _search_for_differences(question.axis, cells, compare, engine)
            text = differences_text.paragraph(found, repro, question.axis, by)
            _print(text, found.as_json(), output_format, simulated=inputs.settings.simulated)
            return ExitCode.OK if found.changes else ExitCode.NOTHING_MEASURED
        search = _make_search(question.axis, cells, pattern, engine)
        bisection = _run_search(search, candidates.bad)

    if bisection.boundaries:
        click.echo("Confirming, with one fresh process at a time.", err=True)
        with Engine(inputs.isolated_by(Isolation.FRESH), replace(options, jobs=1)) as engine:
            bisection = search.confirm(bisection, partial(_run_trial, question.axis, cells, pattern, engine))

    text = paragraph(bisection, repro, question.axis)
    _print(text, bisection.as_json(), output_format, simulated=inputs.settings.simulated)
    if bisection.boundaries:
        return ExitCode.OK
    click.echo(_advice(bisection, question), err=True)
    return ExitCode.NOTHING_MEASURED


def _print(text: str, document: Mapping[str, object], output_format: str, *, simulated: bool) -> None:
    if output_format == "json":
        print_json({**document, "paragraph": text, "simulated": simulated})
    else:
        click.echo(f"SIMULATED: {text}" if simulated else text)


def _search_for_differences(
    axis: str, cells: Mapping[str, Cell], compare: Callable[[str, str], Pair], engine: Engine
) -> Differences:
    def compare_aloud(before: str, after: str) -> Pair:
        pair = compare(before, after)
        engine.progress.say(f"{setting(axis, after)} against {before}: {pair.judgement.verdict}")
        return pair

    return DifferenceSearch(
        list(cells),
        compare_aloud,
        is_cached=lambda value: engine.is_cached(cells[value]),
        unavailable=_without_a_build(cells, engine),
    ).run()


def _read_pattern(match: str | None) -> Pattern | None:
    if not match:
        return None
    try:
        return Pattern(match, "--match", "that version gets no verdict")
    except (re.error, OverflowError, RecursionError) as error:
        literal = shlex.quote(re.escape(match))
        raise InputError(f"--match is a regular expression: {error}. For this very text, write {literal}.") from error


def _offered_values(question: Question, held_axes: HeldAxes, matrix_cells: Sequence[Cell], engine: Engine) -> list[str]:
    """Return the values of the bisected axis that the index offers, or else those that the matrix has."""
    if question.asks_the_index:
        package = question.axis.removeprefix("packages.")
        return engine.releases(package, make_cell(held_axes))
    values = [cell.get(question.axis) for cell in matrix_cells]
    return [value for value in values if value]


def _announcement(axis: str, values: Sequence[str], held_axes: HeldAxes) -> str:
    text = f"Searching {setting(axis, values[0])} to {values[-1]} ({count(len(values), 'version')})"
    held_cell = make_cell(held_axes)
    held_settings = [setting(name, value) for name, value in held_cell.declared.items()]
    if held_settings:
        text += f", holding {listed(held_settings, limit=12)}"
    return plain(f"{text}.")


def _make_search(axis: str, cells: Mapping[str, Cell], pattern: Pattern | None, engine: Engine) -> Search:
    """Return a search over `cells`, which are keyed by their value of the bisected axis."""
    return Search(
        list(cells),
        partial(_run_trial, axis, cells, pattern, engine),
        is_cached=lambda value: engine.is_cached(cells[value]),
        unavailable=_without_a_build(cells, engine),
        match=pattern,
        hold_flavour=axis == "torch",
    )


def _run_trial(axis: str, cells: Mapping[str, Cell], pattern: Pattern | None, engine: Engine, value: str) -> Trial:
    record, results = engine.run_cell(cells[value])
    trial = Trial(value, record, results)
    engine.progress.say(_progress_line(axis, trial, pattern))
    return trial


def _without_a_build(cells: Mapping[str, Cell], engine: Engine) -> dict[str, str]:
    """Return the reason for each value whose build is known not to exist."""
    reasons = {}
    for value, cell in cells.items():
        reason = engine.why_no_build(cell)
        if reason:
            reasons[value] = reason
    return reasons


def _progress_line(axis: str, trial: Trial, pattern: Pattern | None) -> str:
    """Say what one trial gave by itself. The search may come to judge it otherwise."""
    judgement = Judge(pattern, hold_flavour=False).judge(trial)
    line = f"{setting(axis, trial.version)}: {judgement.outcome}"
    if judgement.message:
        line += f" ({plain(judgement.message, _MESSAGE_WIDTH)})"
    return line


def _run_search(search: Search, bad_version: str | None) -> Bisection:
    try:
        if bad_version:
            return search.outward_from(bad_version)
        return search.between_ends()
    except KeyboardInterrupt:
        click.echo("Interrupted. The environments built so far stay cached for the next try.", err=True)
        raise


def _advice(bisection: Bisection, question: Question) -> str:
    """Say what to try after a bisect that found no change."""
    if bisection.retractions:
        return "Next: try --repeat 10 if it fails only at times, or search with --isolation fresh -j 1."
    if not bisection.judged:
        return "Next: mend what is named above, and run this again."
    oldest = bisection.judged[0]
    if oldest.state is Behaviour.PASS and question.bad:
        return "Next: hold more of the reporter's stack with --cells, or try --repeat 10 if it fails only at times."
    if oldest.state is Behaviour.PASS:
        return "Next: if a version between these fails, give it with --bad VERSION."
    if question.bad or bisection.sought is not None:
        return "Next: check --match, widen the range, or vary something else with --axis."
    return f"Next: search outward, with --bad {shlex.quote(oldest.version)} in place of the range."
