"""`repromatrix diff`."""

from __future__ import annotations

import logging
from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_document, print_json, results_option
from repromatrix.errors import ExitCode, InputError
from repromatrix.report.formats import diff_markdown
from repromatrix.results.records import Run
from repromatrix.results.store import find_run, last_whole, run_folders
from repromatrix.triage.diff import diff_runs, sign_off
from repromatrix.triage.diff.text import diff_lines

log = logging.getLogger(__name__)


@click.command("diff")
@click.argument("old", metavar="[BEFORE]", required=False)
@click.argument("new", metavar="[AFTER]", required=False)
@click.option("--strict", is_flag=True, help="Answer yes or no: is AFTER in every way as good as BEFORE?")
@results_option
@format_option("text", "json", "markdown")
def command(old: str | None, new: str | None, strict: bool, results: Path, output_format: str) -> ExitCode:
    """What broke, was fixed, is new or is no longer measured, and what changed in the stack.

    BEFORE and AFTER are run ids or folders. The default is the last two runs; one alone is compared with the last.
    A partial run counts only if it is named, or if there is no whole one.
    Exits 1 if something that passed now fails. With --strict, also for a new result that fails, one that is no longer
    measured, and a recorded value that differs.
    """
    before, after = _choose_runs(results, old, new)
    log.debug("comparing run %s (before) with run %s (after)", before.header.run, after.header.run)
    diff = diff_runs(before, after)
    objections = sign_off.objections(diff, before, after) if strict else []
    answer = sign_off.answer(objections, diff) if strict else None
    if output_format == "json":
        document = diff.as_json()
        document["simulated"] = before.header.simulated or after.header.simulated
        if strict:
            document["objections"] = objections
        print_json(document)
    elif output_format == "markdown":
        print_document(diff_markdown.render(diff, before, after, answer))
    else:
        click.echo("\n".join(diff_lines(diff, before, after)))
        if answer:
            click.echo(answer)
    broken_cells = {change.cell for change in diff.broke}
    return ExitCode.FAILED if objections or broken_cells - after.allowed_to_fail else ExitCode.OK


def _choose_runs(results: Path, old: str | None, new: str | None) -> tuple[Run, Run]:
    """Return the runs that stand for BEFORE and AFTER."""
    named_run = find_run(results, old, prefer_whole=True)
    if new is not None:
        return named_run, find_run(results, new, prefer_whole=True)
    if old is not None and run_folders(results):
        last_run = find_run(results, prefer_whole=True)
        if last_run.header.run != named_run.header.run:
            return named_run, last_run
    return _run_before(named_run), named_run


def _run_before(run: Run) -> Run:
    assert run.folder is not None
    results = run.folder.parent.parent  # of RESULTS/runs/ID
    earlier = [folder for folder in run_folders(results) if folder.name < run.folder.name]
    if not earlier:
        raise InputError(f"there is no run before {run.header.run} in {results}. Run again, or name two runs.")
    return last_whole(earlier)
