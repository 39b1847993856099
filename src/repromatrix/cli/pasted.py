"""Reads the text that `import` and `triage` are given."""

from __future__ import annotations

import sys

import click

from repromatrix.errors import InputError
from repromatrix.triage.issue.paste import text_of

STANDARD_INPUT = "-"


def read_paste(file: str, most_bytes: int) -> str:
    if file == STANDARD_INPUT and sys.stdin.isatty():
        click.echo("Paste the report, then press Ctrl-D.", err=True)
    try:
        with click.open_file(file, "rb") as stream:
            data = stream.read(most_bytes + 1)
    except OSError as error:
        advice = "Only files are read: save the issue's text first." if "://" in file else "Name a file of text."
        raise InputError(f"{error.strerror}. {advice}", file=file) from error
    if len(data) > most_bytes:
        limit = f"{most_bytes // 2**20} MB" if most_bytes >= 2**20 else f"{most_bytes // 2**10} KB"
        raise InputError(f"The text is over {limit}. Leave out its long logs.", file=file)
    return text_of(data)
