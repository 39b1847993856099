"""`repromatrix report`."""

from __future__ import annotations

import importlib
from pathlib import Path

import click

from repromatrix.cli.options import format_option, results_option
from repromatrix.errors import InputError
from repromatrix.results.store import find_run

DOCUMENTS = {"markdown": "markdown", "json": "json_", "junit": "junit", "csv": "csv_"}  # format: its module


@click.command("report")
@click.argument("reference", metavar="[RUN]", required=False)
@results_option
@format_option("table", *DOCUMENTS, "html")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A file to write; for html, the site's folder.")
def command(reference: str | None, results: Path, output_format: str, output: Path | None) -> int:
    """Print a run in any format, or write the site.

    RUN is a run's id, its folder or a results folder. The default is the last run, finished or not.
    """
    if output_format == "html" and output is None:
        raise InputError("the site is a folder of files. Say where it goes: --format html -o site")
    if output_format != "html" and output is not None and output.is_dir():
        raise InputError(f"{output} is a folder. Give -o a file's name, or add --format html to write the site.")
    run = find_run(results, reference)
    home = run.folder.parent.parent if run.folder else results

    if output is not None and output_format == "html":
        from repromatrix.report.site import write_site

        write_site(run, output)
        click.echo(f"Wrote {output / 'index.html'}", err=True)
        return 0
    if output_format == "table":
        from repromatrix.report.formats import terminal

        if output is None:
            terminal.print_run(run, home)
            return 0
        text = click.unstyle(terminal.render(run, home)) + "\n"
    else:
        text = importlib.import_module(f"repromatrix.report.formats.{DOCUMENTS[output_format]}").render(run)
    if output is None:
        click.echo(text.encode(errors="replace"), nl=False)  # documents are UTF-8, whatever the terminal is
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8", errors="replace")
    return 0
