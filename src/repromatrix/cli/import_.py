"""`repromatrix import`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_json
from repromatrix.errors import InputError
from repromatrix.triage.issue.paste import MAX_BYTES, decode
from repromatrix.triage.issue.reported import Environment, read_environments
from repromatrix.triage.issue.reported_matrix import matrix_text


@click.command("import")
@click.argument("file", default="-")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the matrix to this new file.")
@click.option("--pick", type=click.IntRange(min=1), metavar="N", help="Which environment, when the text has several.")
@format_option("yaml", "json")
def command(file: str, output: Path | None, pick: int | None, output_format: str) -> int:
    """Turn a pasted environment report into a matrix: the reporter's cell and its neighbours.

    FILE may hold a whole issue. Without it, or with -, the text comes from standard input. Nothing in it is run.
    """
    report = _chosen(read_environments(_read(file)), pick, "standard input" if file == "-" else file)
    text, notes = matrix_text(report)
    if output:
        _write_new(output, text)
    if output_format == "json":
        print_json(report.as_json())
    elif not output:
        click.echo(text.encode(), nl=False)  # UTF-8 whatever the console is, since `>` makes a matrix file of it
    if output or output_format == "json" or not sys.stdout.isatty():
        for note in notes:
            click.echo(note, err=True)
    if output:
        click.echo(f"Wrote {output}. Next: repromatrix run -m {shlex.quote(str(output))} REPRO", err=True)
    return 0


def _read(file: str) -> str:
    if file == "-" and sys.stdin.isatty():
        click.echo("Paste the report, then press Ctrl-D.", err=True)
    try:
        with click.open_file(file, "rb") as source:
            data = source.read(MAX_BYTES + 1)
    except OSError as error:
        advice = "Only files are read: save the issue's text first." if "://" in file else "Name a file of text."
        raise InputError(f"{error.strerror}. {advice}", file=file) from error
    if len(data) > MAX_BYTES:
        raise InputError(f"The text is over {MAX_BYTES // 2**20} MB. Keep the part with the environment.", file=file)
    return decode(data)


def _chosen(found: list[Environment], pick: int | None, source: str) -> Environment:
    if not found:
        raise InputError(
            "No environment was found in this text. Ask for the output of `python -m torch.utils.collect_env`.",
            file=source,
        )
    if (pick or len(found)) == 1 or (pick and pick <= len(found)):
        return found[(pick or 1) - 1]
    choices = "".join(f"\n  --pick {number}  {one}" for number, one in enumerate(found, 1))
    how_many = "one environment" if len(found) == 1 else f"{len(found)} environments"
    raise InputError(f"The text describes {how_many}. Say which:{choices}", file=source)


def _write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as target:
            target.write(text)
    except OSError as error:
        cause = "It exists, and import overwrites nothing" if path.exists() else error.strerror
        raise InputError(f"{cause}. Give -o another name.", file=path) from error
