"""`repromatrix report`."""

from __future__ import annotations

import logging
from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_document, results_option
from repromatrix.errors import ExitCode, InputError
from repromatrix.results.records import Run
from repromatrix.results.store import find_run

log = logging.getLogger(__name__)


# Each format is imported only when it is asked for: JSON, say, should not wait for what Markdown needs.


def _markdown(run: Run) -> str:
    from repromatrix.report.formats import markdown

    return markdown.render(run)


def _json(run: Run) -> str:
    from repromatrix.report.formats import json_

    return json_.render(run)


def _junit(run: Run) -> str:
    from repromatrix.report.formats import junit

    return junit.render(run)


def _csv(run: Run) -> str:
    from repromatrix.report.formats import csv_

    return csv_.render(run)


def _support(run: Run) -> str:
    from repromatrix.report.formats import support

    return support.render(run)


def _known_issues(run: Run) -> str:
    from repromatrix.report.formats import known_issues

    return known_issues.render(run)


TABLE = "table"
DOCUMENTS = {
    "markdown": _markdown,
    "json": _json,
    "junit": _junit,
    "csv": _csv,
    "support": _support,
    "known-issues": _known_issues,
}
SITE = "html"


@click.command("report")
@click.argument("reference", metavar="[RUN]", required=False)
@results_option
@format_option(TABLE, *DOCUMENTS, SITE)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A file to write; for html, the site's folder.")
def command(reference: str | None, results: Path, output_format: str, output: Path | None) -> ExitCode:
    """Print a run in any format, or write the site.

    RUN is a run's id, its folder or a results folder. The default is the last run, finished or not; for the site, the
    last that is not partial.
    """
    _check_output(output_format, output)
    run = find_run(results, reference, prefer_whole=output_format == SITE)
    log.debug("read run %s from %s", run.header.run, run.folder)
    if run.folder:
        results = run.folder.parent.parent  # RUN may lie in another results folder, and so do its logs

    if output is None:
        _print(run, results, output_format)
    elif output_format == SITE:
        _write_site(run, output)
    else:
        _write_file(run, results, output_format, output)
    return ExitCode.OK


def _check_output(output_format: str, output: Path | None) -> None:
    if output_format == SITE:
        if output is None:
            raise InputError("the site is a folder of files. Say where it goes: --format html -o site")
    elif output is not None and output.is_dir():
        raise InputError(f"{output} is a folder. Give -o a file's name, or add --format html to write the site.")


def _print(run: Run, results: Path, output_format: str) -> None:
    if output_format == TABLE:
        from repromatrix.report.formats import terminal

        terminal.print_run(run, results)
    else:
        print_document(DOCUMENTS[output_format](run))


def _write_file(run: Run, results: Path, output_format: str, path: Path) -> None:
    if output_format == TABLE:
        from repromatrix.report.formats import terminal

        text = terminal.render(run, results) + "\n"
    else:
        text = DOCUMENTS[output_format](run)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
    log.debug("wrote %s to %s", output_format, path)


def _write_site(run: Run, folder: Path) -> None:
    from repromatrix.report.site import write_site

    write_site(run, folder)
    click.echo(f"Wrote {folder / 'index.html'}", err=True)
