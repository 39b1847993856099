"""`repromatrix merge`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli.options import existing_matrix, format_option, matrix_option, results_option
from repromatrix.results.merge import merge
from repromatrix.results.store import prune
from repromatrix.util.files import write_atomically
from repromatrix.util.text import one_line


@click.command("merge")
@click.argument("sources", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@results_option
@matrix_option
@format_option("table", "json")
@click.option("--strict", is_flag=True, help="Write the run, then exit 1 if a DIR was missing, damaged or unfinished.")
def command(
    sources: tuple[Path, ...], results: Path, matrix_file: Path | None, output_format: str, strict: bool
) -> int:
    """Join the last runs of several results folders into one new run.

    The matrix file is read only for its `history` setting: how many runs the results folder keeps.
    """
    from repromatrix.matrix.file.load import load_settings
    from repromatrix.report.formats import json_, markdown, terminal

    settings = load_settings(existing_matrix(matrix_file), {})
    merged = merge(sources, results)
    write_atomically(results / "compatibility.md", markdown.render(merged.run))
    if output_format == "json":
        click.echo(json_.render(merged.run), nl=False)
    else:
        terminal.print_run(merged.run, results)
    prune(results, settings.history)
    for problem in (*(f"left out {source}" for source in merged.damaged), *merged.unfinished):
        click.echo(f"repromatrix: {one_line(problem)}", err=True)
    return 1 if strict and (merged.damaged or merged.unfinished) else 0
