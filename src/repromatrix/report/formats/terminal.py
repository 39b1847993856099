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
from repromatrix.stack.demands import without_details
from repromatrix.util.text import count, one_line, shorten, tail

PIPE = Screen()
WIDEST_PROSE = 100
ROOMY_LINES = 32  # a longer report has the gist of each note that does not fail the run
MOST_NOTES_IN_BRIEF = 8
EXCERPT_LINES_IN_BRIEF = 6
WIDEST_CELL_IDS = 40
INDENT = 2
TAB_WIDTH = 4
EXCERPT_PREFIX = "    | "


def print_run(run: Run, results: Path, next_command: str | None = None, hint: str | None = None) -> None:
    screen = Screen.of_stdout()
    # Without `file`, click would write UTF-8 to a stream that asks for ASCII.
    click.echo(render(run, results, screen), file=sys.stdout)
    if hint:
        click.echo(one_line(hint), file=sys.stdout)
    if next_command:
        click.echo(f"Next: {one_line(next_command)}", file=sys.stdout)


def render(run: Run, results: Path = Path(), screen: Screen = PIPE) -> str:
    """Return the report, with the table last, where the eye is when a command ends.

    Only commands, paths and links are wider than the screen, so that they can be copied.
    """
    grid = Grid(run)
    prose = replace(screen, width=min(screen.width, WIDEST_PROSE))
    opening = _join([_notices(grid, prose), _not_run(grid, prose)])
    ending = _join([table(grid, screen), prose.wrap(grid.closing_line, _closing_style(grid))])

    def report_with(notes: Iterable[Section]) -> str:
        return _join([[opening], *(_section(section, results, prose) for section in notes), [ending]])

    in_full = sections(grid)
    report = report_with(in_full)
    if report.count("\n") < ROOMY_LINES:
        return report
    return report_with(map(_in_brief, in_full))


def _join(blocks: Iterable[Iterable[str]]) -> str:
    paragraphs = ["\n".join(lines).rstrip("\n") for lines in blocks]
    return "\n\n".join(filter(None, paragraphs))


def _in_brief(section: Section) -> Section:
    notes = []
    for note in section.notes:
        if note.gist is None:
            notes.append(replace(note, excerpt=tail(note.excerpt or "", EXCERPT_LINES_IN_BRIEF)))
        elif note.gist:
            notes.append(Note(note.gist))
    shown = notes[:MOST_NOTES_IN_BRIEF]
    return replace(section, notes=shown, brief=False, left_out=section.left_out + len(notes) - len(shown))


def _notices(grid: Grid, screen: Screen) -> Iterator[str]:
    for notice in grid.notices:
        yield from screen.wrap(notice, LOUD)


def _closing_style(grid: Grid) -> str:
    """Return red for a failure, green for a complete success, and yellow for a run that is neither."""
    if grid.run.finished and grid.run.exit_code() == ExitCode.FAILED:
        state = State.NEW
    elif grid.is_complete and not grid.has_new_failures:
        state = State.PASS
    else:
        state = State.KNOWN
    return f"{BOLD} {STATE_STYLES[state]}"


def _not_run(grid: Grid, screen: Screen) -> Iterator[str]:
    """Yield a line for each reason why cells did not run."""
    if grid.not_run:
        yield screen.paint(f"Not run: {count(len(grid.not_run), 'cell')}", BOLD)
    for general_reason, cells in group(grid.not_run, lambda cell: without_details(cell.reason or NO_REASON)).items():
        reasons = {cell.reason or NO_REASON for cell in cells}
        reason = reasons.pop() if len(reasons) == 1 else general_reason
        label = ", ".join(cell.id for cell in cells)
        if len(cells) > 1 and len(label) > WIDEST_CELL_IDS:
            label = count(len(cells), "cell")
        yield from screen.wrap(f"{label}  {reason}", indent=INDENT, hanging=INDENT)
    if grid.not_selected:
        yield from screen.wrap(f"{count(len(grid.not_selected), 'cell')} not selected.")


def _section(section: Section, results: Path, screen: Screen) -> Iterator[str]:
    if not section.notes:
        return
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
    yield from screen.wrap(note.title, title_style, indent=INDENT, hanging=0 if note.lines else INDENT)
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
