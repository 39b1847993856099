"""`repromatrix merge`."""

from __future__ import annotations

import logging
from pathlib import Path

import click

from repromatrix.cli.options import format_option, hold_until_exit, matrix_option, print_document, results_option
from repromatrix.errors import ExitCode
from repromatrix.matrix.file.default import existing_matrix
from repromatrix.results.merge import merge
from repromatrix.results.retention import prune
from repromatrix.util.files import write_atomically
from repromatrix.util.text import count, one_line

log = logging.getLogger(__name__)


@click.command("merge")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@results_option
@matrix_option
@format_option("table", "json")
@click.option(
    "--strict",
    is_flag=True,
    help="Write the run, then exit 1 if a DIR was missing, damaged or unfinished, or a result is missing.",
)
def command(
    folders: tuple[Path, ...],
    results: Path,
    matrix_file: Path | None,
    output_format: str,
    strict: bool,
) -> ExitCode:
    """Join the last runs of several results folders into one new run. A whole run goes before a later partial one.

    The matrix file is read only for its `history` setting: how many runs the results folder keeps.
    """
    from repromatrix.matrix.file.load import load_settings
    from repromatrix.report.formats import json_, markdown, terminal

    settings = load_settings(existing_matrix(matrix_file), {})
    merged = merge(folders, results, on_start=hold_until_exit)
    summary = results / "compatibility.md"
    write_atomically(summary, markdown.render(merged.run))
    log.debug("wrote %s and %s", merged.run.folder, summary)

    if output_format == "json":
        print_document(json_.render(merged.run))
    else:
        terminal.print_run(merged.run, results)
    prune(results, settings.history)

    problems = [f"left out {damaged}" for damaged in merged.damaged]
    problems += merged.unfinished
    missing = sum(result.is_missing and not result.pending for result in merged.run.results)
    if missing:
        problems.append(f"the merged run lacks {count(missing, 'result')}, shown as not run")
    for problem in problems:
        click.echo(f"repromatrix: {one_line(problem)}", err=True)
    if strict and problems:
        return ExitCode.FAILED
    return ExitCode.OK
