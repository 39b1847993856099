"""`repromatrix triage`."""

from __future__ import annotations

import os
import shlex
import tempfile
from pathlib import Path

import click

from repromatrix.backends import BACKENDS
from repromatrix.cli.options import format_option, given, print_document, print_json
from repromatrix.cli.pasted import read_paste
from repromatrix.errors import ExitCode, InputError
from repromatrix.matrix.normalise import make_cell
from repromatrix.results.records import FORMAT
from repromatrix.triage.issue.verdict.case import MAX_BYTES, read_case
from repromatrix.triage.issue.verdict.comment import comment_for, in_order
from repromatrix.triage.issue.verdict.investigation import JUDGED, Investigation
from repromatrix.util.files import write_atomically

KEPT_FILES = ("repro.py", "matrix.yaml", "comment.md")


@click.command("triage")
@click.argument("file", metavar="FILE|-")
@click.option("--torch", "torches", multiple=True, metavar="2.3.1,2.5.1", help="Try these, and install no other torch.")
@click.option("--backend", metavar="|".join(BACKENDS), help="What the code runs in.  [default: docker]")
@click.option("--timeout", metavar="SECONDS", help="For one run of the code.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, file_okay=False), help="Keep the repro and its matrix here."
)
@format_option("markdown", "json")
def command(
    file: str, torches: tuple[str, ...], output: Path | None, output_format: str, **settings: str | None
) -> ExitCode:
    """Find the code, the symptom and the stack in an issue's text, try releases, and print a comment.

    The code runs in a container, unless --backend is local. Exits 5 if nothing could be judged.
    """
    from repromatrix.cli.triage_lab import Lab, confined_settings, matrix_text
    from repromatrix.stack.host import detect_host

    versions = [
        make_cell({"torch": each.strip()}).get("torch") or "" for each in ",".join(torches).split(",") if each.strip()
    ]
    if output and (taken := [name for name in KEPT_FILES if os.path.lexists(output / name)]):
        raise InputError(
            f"it already holds {taken[0]}, which may have your edits. Give -o another folder.", file=output
        )
    if output:
        _make_folder(output)
    text = read_paste(file, MAX_BYTES)
    if not text.strip():
        raise InputError("The text is empty.", file=file)
    case = read_case(text, has_gpu=bool(detect_host().gpus))
    confined = confined_settings(given(**settings), case.symptom)

    with tempfile.TemporaryDirectory(prefix="repromatrix-triage-") as scratch:
        lab = Lab(case.program.code, case.symptom, confined, Path(scratch))
        if not case.program.obstacle:
            lab.require_a_place_to_run()
        investigation = Investigation(case, lab, list(dict.fromkeys(versions)))
        investigation.run()

    comment = comment_for(investigation)
    if confined.simulated:
        comment = f"**SIMULATED: this run stages a fault.**\n\n{comment}"
    cells = in_order(investigation)
    if output_format == "json":
        print_json(_as_json(investigation, comment))
    else:
        print_document(comment)
    if output and case.program.obstacle:
        write_atomically(output / KEPT_FILES[-1], comment)
    elif output:
        matrix = matrix_text(confined, investigation.install, [seen.cell.declared for seen in cells])
        for name, content in zip(KEPT_FILES, (case.program.code, matrix, comment), strict=True):
            write_atomically(output / name, content)
        click.echo(f"Next: repromatrix run -m {shlex.quote(str(output / 'matrix.yaml'))}", err=True)
    has_a_verdict = any(investigation.finding_on(seen).verdict in JUDGED for seen in cells)
    return ExitCode.OK if has_a_verdict else ExitCode.NOTHING_MEASURED


def _make_folder(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"this folder cannot be made: {error.strerror}.", file=output) from error


def _as_json(investigation: Investigation, comment: str) -> dict[str, object]:
    cells = []
    for seen in in_order(investigation):
        verdict = investigation.finding_on(seen).verdict
        cells.append({"cell": seen.cell.id, "declared": seen.cell.declared, "verdict": verdict})
    return {
        "format": FORMAT,
        "symptom": investigation.case.symptom.kind,
        "edits": investigation.case.program.edits,
        "changes": [change.as_json() for change in investigation.changes],
        "comment": comment,
        "cells": cells,
    }
