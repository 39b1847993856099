"""`repromatrix import`."""

from __future__ import annotations

import logging
import shlex
import sys
from pathlib import Path

import click

from repromatrix.cli.options import format_option, print_document, print_json
from repromatrix.cli.pasted import STANDARD_INPUT, read_paste
from repromatrix.errors import ExitCode, InputError
from repromatrix.triage.issue.paste import MAX_BYTES
from repromatrix.triage.issue.reported import ReportedStack, read_stacks
from repromatrix.triage.issue.reported_matrix import matrix_for

log = logging.getLogger(__name__)


@click.command("import")
@click.argument("file", default=STANDARD_INPUT)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the matrix to this new file.")
@click.option("--pick", type=click.IntRange(min=1), metavar="N", help="Which environment, when the text has several.")
@format_option("yaml", "json")
def command(file: str, output: Path | None, pick: int | None, output_format: str) -> ExitCode:
    """Turn a pasted environment report into a matrix: the reporter's cell and its neighbours.

    FILE may hold a whole issue. Without it, or with -, the text comes from standard input. Nothing in it is run.
    """
    stacks = read_stacks(read_paste(file, MAX_BYTES))
    stack = _choose(stacks, pick, file)
    matrix = matrix_for(stack)

    if output:
        _write_new(output, matrix.text)
    notes_are_on_screen = False
    if output_format == "json":
        print_json(stack.as_json())
    elif not output:
        print_document(matrix.text)
        notes_are_on_screen = sys.stdout.isatty()  # as the matrix's comments
    if not notes_are_on_screen:
        for note in matrix.notes:
            click.echo(note, err=True)
    if output:
        click.echo(f"Wrote {output}. Next: repromatrix run -m {shlex.quote(str(output))} REPRO", err=True)
    return ExitCode.OK


def _choose(stacks: list[ReportedStack], pick: int | None, file: str) -> ReportedStack:
    place = "standard input" if file == STANDARD_INPUT else file
    if not stacks:
        raise InputError(
            "No environment was found in this text. Ask for the output of `python -m torch.utils.collect_env`.",
            file=place,
        )
    if pick is None and len(stacks) == 1:
        log.debug("chose the only stack in the text: %s", stacks[0])
        return stacks[0]
    if pick is not None and pick <= len(stacks):
        log.debug("chose stack %d of %d, as --pick asks: %s", pick, len(stacks), stacks[pick - 1])
        return stacks[pick - 1]

    how_many = "one environment" if len(stacks) == 1 else f"{len(stacks)} environments"
    lines = [f"The text describes {how_many}. Say which:"]
    for number, stack in enumerate(stacks, start=1):
        lines.append(f"  --pick {number}  {stack}")
    raise InputError("\n".join(lines), file=place)


def _write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        cause = "It exists, and import overwrites nothing" if path.exists() else error.strerror
        raise InputError(f"{cause}. Give -o another name.", file=path) from error
