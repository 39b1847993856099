"""The command that a run ends with: what its reader most likely wants to type next."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Sequence
from pathlib import Path

from repromatrix.results.records import XFAIL, Run, Status
from repromatrix.run.options import RunOptions
from repromatrix.triage.compare.hint import repros_with_other_numbers
from repromatrix.util.text import listed

_OPTIONS_OF_PLAN = ("-m", "--torch", "--interpreter", "--backend")


def next_command(run: Run, options: RunOptions) -> str:
    results = _results_argument(options)
    errors = [cell.id for cell in run.cells if cell.status == Status.ERROR]
    has_known_failures = any(result.failed and result.known != XFAIL for result in run.results)

    if any(result.is_new for result in run.results):
        arguments = ["run", "--failed", *options.rerun, *results]
    elif errors:
        arguments = ["run", "-v", "--cells", errors[0], *options.rerun, *results]
    elif not any(cell.status == Status.RAN for cell in run.cells):
        arguments = ["plan", *_those_of_plan(options.rerun)]
    elif has_known_failures:
        arguments = ["explain", *results]
    else:
        is_passed_over = run.header.partial  # unless it is named, the site is made of the last whole run
        name = [run.header.run] if is_passed_over else []
        arguments = ["report", *name, "--format", "html", "-o", "site", *results]
    return shlex.join(["repromatrix", *arguments])


def compare_hint(run: Run, options: RunOptions) -> str | None:
    """Return a line about a repro whose passes printed different numbers, if there is one."""
    repros = list(repros_with_other_numbers(run))
    if not repros:
        return None
    others = f", also in {listed(repros[1:], limit=3)}" if repros[1:] else ""
    arguments = ["compare", repros[0], *_those_of_plan(options.rerun), *_results_argument(options)]
    command = shlex.join(["repromatrix", *arguments])
    return f"Passing cells printed different numbers{others}. See if they differ: {command}"


def _results_argument(options: RunOptions) -> list[str]:
    return [] if options.results == Path("results") else ["--results", str(options.results)]


def _those_of_plan(arguments: Sequence[str]) -> list[str]:
    kept = []
    for option, value in itertools.pairwise(arguments):
        if option in _OPTIONS_OF_PLAN:
            kept += [option, value]
    return kept
