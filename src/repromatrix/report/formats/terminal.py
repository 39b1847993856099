"""A run for a person at a terminal, or reading a CI log."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from repromatrix.report.formats.terminal_table import paint, table, wrap
from repromatrix.report.grid import Grid
from repromatrix.report.notes import Note, Section, group, sections
from repromatrix.results.records import Run
from repromatrix.util.text import count, one_line, shorten, some

PIPED_WIDTH = 80
WIDEST_PROSE = 100
MOST_LISTED = 25
ID_MARGIN = 25  # leaves a usual reason room on the same line


def print_run(run: Run, results: Path) -> None:
    at_terminal = sys.stdout.isatty()
    width = max(shutil.get_terminal_size().columns, 60) if at_terminal else PIPED_WIDTH
    colour = at_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = render(run, results, width)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), color=colour)


def render(run: Run, results: Path | None = None, width: int = PIPED_WIDTH) -> str:
    """With colour codes, which `click.echo` and `click.unstyle` drop. Only commands, paths and links pass `width`."""
    grid = Grid(run)
    prose = min(width, WIDEST_PROSE)
    state = {0: "pass", 1: "new"}.get(run.exit_code(), "known") if run.finished else "known"
    blocks = [
        [paint(line, "new") for notice in grid.notices for line in wrap(notice, prose)],
        list(table(grid, width)),
        list(_not_run(grid, prose)),
        *(list(_section(section, results, prose)) for section in sections(grid)),
        wrap(f"{count(len(grid.not_selected), 'cell')} not selected.", prose) if grid.not_selected else [],
        [click.style(paint(line, state), bold=True) for line in wrap(grid.closing_line, prose)],
    ]
    return "\n\n".join("\n".join(block).rstrip() for block in blocks if block)


def _not_run(grid: Grid, width: int) -> Iterator[str]:
    """A line for each cell, or when they are many, for each reason."""
    title = f"Not run: {count(len(grid.not_run), 'cell')}"
    reasons = group(grid.not_run, lambda cell: cell.reason or "no reason given")
    if len(grid.not_run) > MOST_LISTED:
        notes = [Note(reason, [some([cell.id for cell in cells], MOST_LISTED)]) for reason, cells in reasons.items()]
        yield from _section(Section(title, notes), None, width)
    elif grid.not_run:
        yield click.style(title, bold=True)
        margin = min(max(len(cell.id) for cell in grid.not_run) + 2, ID_MARGIN)
        for reason, cells in reasons.items():
            for cell in cells:
                yield from wrap(f"{cell.id + '  ':<{margin}}{reason}", width, "  ", " " * margin)


def _section(section: Section, results: Path | None, width: int) -> Iterator[str]:
    yield paint(section.title, "new") if section.loud else click.style(section.title, bold=True)
    for number, note in enumerate(section.notes):
        if section.brief:
            yield from wrap(f"{note.title}: {' '.join(note.lines)}", width, "  ", "  ")
            continue
        if section.loud and number:
            yield ""
        yield from (paint(line, "new") if section.loud else line for line in wrap(note.title, width, "  "))
        for text in note.lines:
            yield from (line if section.loud else paint(line, "quiet") for line in wrap(text, width, "    "))
        if note.link:
            yield paint(f"    {one_line(note.link)}", "quiet")
        for line in note.excerpt.split("\n") if note.excerpt else ():
            yield paint(f"    | {shorten(line.expandtabs(4), width - 6)}".rstrip(), "quiet")
        if note.log:
            yield f"    log: {one_line(str((results or Path()) / note.log))}"
        if note.command:
            yield f"    rerun: {one_line(note.command)}"
    if section.left_out:
        yield from wrap(section.ending, width, "  ")
