"""A run for a person at a terminal, or reading a CI log."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from repromatrix.errors import ExitCode
from repromatrix.report.formats.terminal_screen import BOLD, LOUD, PLAIN, QUIET, STATE_STYLES, Screen
from repromatrix.report.formats.terminal_table import table
from repromatrix.report.grid import Grid
from repromatrix.report.grouping import group
from repromatrix.report.marks import State
from repromatrix.report.notes import NO_REASON, Note, Section, sections
from repromatrix.results.records import Run
from repromatrix.util.text import count, one_line, shorten, some

PIPE = Screen()
WIDEST_PROSE = 100
MOST_CELLS_LISTED = 25
WIDEST_ID_MARGIN = 25  # leaves a usual reason room on the same line
INDENT = 2
TAB_WIDTH = 4
EXCERPT_PREFIX = "    | "


def print_run(run: Run, results: Path) -> None:
    screen = Screen.of_stdout()
    # Without `file`, click would write UTF-8 to a stream that asks for ASCII.
    click.echo(render(run, results, screen), file=sys.stdout)


def render(run: Run, results: Path = Path(), screen: Screen = PIPE) -> str:
    """Return the report. Only commands, paths and links are wider than the screen, so that they can be copied."""
    grid = Grid(run)
    prose = replace(screen, width=min(screen.width, WIDEST_PROSE))
    blocks: list[Iterable[str]] = [
        _notices(grid, prose),
        table(grid, screen),
        _not_run(grid, results, prose),
        *[_section(section, results, prose) for section in sections(grid)],
        _not_selected(grid, prose),
        prose.wrap(grid.closing_line, _closing_style(grid)),
    ]
    paragraphs = ["\n".join(lines).rstrip("\n") for lines in blocks]
    return "\n\n".join(filter(None, paragraphs))


def _notices(grid: Grid, screen: Screen) -> Iterator[str]:
    for notice in grid.notices:
        yield from screen.wrap(notice, LOUD)


def _closing_style(grid: Grid) -> str:
    """Return red for a failure, green for a complete success, and yellow for a run that is neither."""
    if grid.run.finished and grid.run.exit_code() == ExitCode.FAILED:
        state = State.NEW
    elif grid.is_complete:
        state = State.PASS
    else:
        state = State.KNOWN
    return f"{BOLD} {STATE_STYLES[state]}"


def _not_selected(grid: Grid, screen: Screen) -> Iterator[str]:
    if grid.not_selected:
        yield from screen.wrap(f"{count(len(grid.not_selected), 'cell')} not selected.")


def _not_run(grid: Grid, results: Path, screen: Screen) -> Iterator[str]:
    """Yield a line for each cell that did not run or, when they are many, a note for each reason."""
    if not grid.not_run:
        return
    title = f"Not run: {count(len(grid.not_run), 'cell')}"
    by_reason = group(grid.not_run, lambda cell: cell.reason or NO_REASON)

    if len(grid.not_run) > MOST_CELLS_LISTED:
        notes = []
        for reason, cells in by_reason.items():
            ids = [cell.id for cell in cells]
            notes.append(Note(reason, [some(ids, MOST_CELLS_LISTED)]))
        yield from _section(Section(title, notes), results, screen)
        return

    yield screen.paint(title, BOLD)
    labels = {cell.id: f"{cell.id}  " for cell in grid.not_run}
    widest_label = max(map(len, labels.values()))
    margin = min(widest_label, WIDEST_ID_MARGIN)
    for reason, cells in by_reason.items():
        for cell in cells:
            yield from screen.wrap(f"{labels[cell.id]:{margin}}{reason}", indent=INDENT, hanging=margin)


def _section(section: Section, results: Path, screen: Screen) -> Iterator[str]:
    yield screen.paint(section.title, LOUD if section.loud else BOLD)
    for index, note in enumerate(section.notes):
        if section.loud and index > 0:
            yield ""
        if section.brief:
            yield from screen.wrap(f"{note.title}: {' '.join(note.lines)}", indent=INDENT, hanging=INDENT)
        else:
            yield from _note(note, screen, loud=section.loud)
            yield from _evidence(note, results, screen)
    if section.left_out:
        yield from screen.wrap(section.ending, indent=INDENT)


def _note(note: Note, screen: Screen, *, loud: bool) -> Iterator[str]:
    title_style = LOUD if loud else PLAIN
    line_style = PLAIN if loud else QUIET
    yield from screen.wrap(note.title, title_style, indent=INDENT)
    for line in note.lines:
        yield from screen.wrap(line, line_style, indent=2 * INDENT)
    if note.link:
        yield screen.paint(f"    {one_line(note.link)}", QUIET)


def _evidence(note: Note, results: Path, screen: Screen) -> Iterator[str]:
    if note.excerpt:
        room = screen.width - len(EXCERPT_PREFIX)
        for line in note.excerpt.split("\n"):
            quoted = EXCERPT_PREFIX + shorten(line.expandtabs(TAB_WIDTH), room)
            yield screen.paint(quoted.rstrip(), QUIET)
    if note.log:
        yield f"    log: {one_line(str(results / note.log))}"
    if note.command:
        yield f"    rerun: {one_line(note.command)}"
