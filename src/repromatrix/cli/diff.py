"""`repromatrix diff`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_json, results_option
from repromatrix.errors import InputError
from repromatrix.results.records import Run
from repromatrix.results.store import find_run, read_run, run_folders
from repromatrix.triage.diff import diff_runs
from repromatrix.triage.diff.text import diff_lines


@click.command("diff")
@click.argument("old", metavar="[BEFORE]", required=False)
@click.argument("new", metavar="[AFTER]", required=False)
@results_option
@format_option("text", "json")
def command(old: str | None, new: str | None, results: Path, output_format: str) -> int:
    """What broke, was fixed, is new or is no longer measured, and what changed in the stack.

    BEFORE and AFTER are run ids or folders. The default is the last two runs; one alone is compared with the last.
    Exits 1 if something that passed now fails.
    """
    before, after = _two_runs(results, old, new)
    diff = diff_runs(before, after)
    if output_format == "json":
        print_json({**diff.as_json(), "simulated": before.header.simulated or after.header.simulated})
    else:
        click.echo("\n".join(diff_lines(diff, before, after)))
    return int(diff.regressed)


def _two_runs(results: Path, old: str | None, new: str | None) -> tuple[Run, Run]:
    named = find_run(results, old)
    if new is not None:
        return named, find_run(results, new)
    if old is not None and run_folders(results):
        last = find_run(results)
        if last.header.run != named.header.run:
            return named, last
    assert named.folder is not None
    home = named.folder.parent.parent
    earlier = [folder for folder in run_folders(home) if folder.name < named.folder.name]
    if not earlier:
        raise InputError(f"there is no run before {named.header.run} in {home}. Run again, or name two runs.")
    return read_run(earlier[-1]), named
