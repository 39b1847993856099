"""The table at a terminal's width: in words while the stacks fit side by side, and else one line for each stack."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

import click

from repromatrix.report.grid import Grid
from repromatrix.report.headings import UNCONFIRMED, in_words
from repromatrix.report.marks import SOME_UNMEASURED, STATES, Mark
from repromatrix.util.text import count, one_line, shorten

NARROWEST_NAMES = 24
FILES_IN_A_BAND = 12
STYLES = {"new": "red", "error": "magenta", "pass": "green", "known": "yellow", "no-gpu": "cyan"}
_KEPT_TOGETHER = re.compile(r"(\b(?:torch|driver|CUDA|ROCm|Python)(?= \d)|(?:, |\()\d+) ")


def table(grid: Grid, width: int) -> Iterator[str]:
    if not grid.files:
        return
    names = {file: one_line(file.removeprefix(grid.folder)) for file in grid.files}
    corner = one_line(grid.folder) or "repro"
    beside = _side_by_side(grid, names, corner, width)
    yield from beside or _stack_by_stack(grid, names, corner, width)
    if grid.shared:
        yield from wrap(f"{'Every stack' if len(grid.columns) > 1 else 'On'}: {in_words(grid.shared)}.", width)
    if any(column.cell.unconfirmed for column in grid.columns):
        yield f"{UNCONFIRMED} marks what was declared, but could not be confirmed."


def wrap(text: str, width: int, indent: str = "", hanging: str = "") -> list[str]:
    glued = _KEPT_TOGETHER.sub("\\g<1>\0", one_line(text))
    lines = textwrap.wrap(
        glued, width, initial_indent=indent, subsequent_indent=indent + hanging, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def paint(text: str, state: str) -> str:
    return click.style(
        text, fg=STYLES.get(state), bold=state in ("new", "error") or None, dim=state not in STYLES or None
    )


def _side_by_side(grid: Grid, names: dict[str, str], corner: str, width: int) -> list[str] | None:
    from rich.cells import cell_len

    headings = [[one_line(column.axes[label]) for label in grid.labels] for column in grid.columns]
    marks = [[column.mark(file) for file in names] for column in grid.columns]
    widths = [
        max(*map(cell_len, heading), *(len(mark.text) for mark in column))
        for heading, column in zip(headings, marks, strict=True)
    ]
    labels = [one_line(label) for label in grid.labels]
    wanted = max(map(cell_len, (f"{corner} ", *names.values(), *labels)))
    first = min(wanted, width - sum(widths) - 2 * len(widths))
    if first < min(wanted, NARROWEST_NAMES):
        return None

    def padded(text: str, to: int) -> str:
        return text + " " * (to - cell_len(text))

    def name(text: str) -> str:
        room = first
        while cell_len(shorten(text, room)) > first:
            room -= 1
        return shorten(text, room)

    lines = []
    for row, label in enumerate(labels):
        values = [padded(heading[row], to) for heading, to in zip(headings, widths, strict=True)]
        lines.append(name(label).rjust(first) + "  " + click.style("  ".join(values).rstrip(), bold=True))
    lines.append("  ".join([name(f"{corner} ").ljust(first, "-"), *("-" * to for to in widths)]))
    for row, file in enumerate(names.values()):
        said = [
            paint(column[row].text, column[row].state) + " " * (to - len(column[row].text))
            for column, to in zip(marks, widths, strict=True)
        ]
        lines.append("  ".join([padded(name(file), first), *said]).rstrip())
    return [*lines, "", *wrap(key_in_words([mark for column in marks for mark in column]), width)]


def key_in_words(marks: list[Mark]) -> str:
    """Explains only what the table holds."""
    key = []
    if any("/" in mark.share for mark in marks):
        key.append("Counts are of a file's measured cases.")
    if any(mark.incomplete for mark in marks):
        key.append(f"{SOME_UNMEASURED} Others were not measured.")
    if any(mark.state == "no-gpu" for mark in marks):
        key.append(f'"No GPU": {STATES["no-gpu"].meaning}.')
    return " ".join(key)


def _stack_by_stack(grid: Grid, names: dict[str, str], corner: str, width: int) -> Iterator[str]:
    files = list(names)
    if len(files) > FILES_IN_A_BAND:
        files = [file for file in files if not all(_is_clean(column.mark(file)) for column in grid.columns)]
    shown: set[str] = set()
    for start in range(0, len(files), FILES_IN_A_BAND):
        band = files[start : start + FILES_IN_A_BAND]
        yield corner
        for number, file in enumerate(band, 1):
            yield f"{number:>3}  {shorten(names[file], width - 5)}"
        yield ""
        labels, *rows = _stack_rows(grid, width - 3 * len(band) - 2)
        yield click.style("".join(f"{number:>3}" for number in range(1, len(band) + 1)) + f"  {labels[0]}", bold=True)
        for column, (heading, *more) in zip(grid.columns, rows, strict=True):
            marks = [column.mark(file) for file in band]
            shown.update(mark.state for mark in marks)
            shown.update(SOME_UNMEASURED for mark in marks if mark.incomplete)
            yield "".join(map(_letter, marks)) + f"  {heading}"
            yield from (" " * (3 * len(band) + 4) + line for line in more)
        yield ""
    if len(files) < len(names):
        yield f"{count(len(names) - len(files), 'file')} passed on all {count(len(grid.columns), 'stack')}."
    for state in STATES.values():
        if state.name in shown:
            yield f"  {paint(state.letter, state.name)}  {state.meaning}"
    if SOME_UNMEASURED in shown:
        yield f"  {SOME_UNMEASURED}  some of the file's cases were not measured"


def _stack_rows(grid: Grid, room: int) -> list[list[str]]:
    """The lines for the labels and then for each stack: aligned where that fits, and else in words."""
    from tabulate import tabulate

    values = [grid.labels, *([column.axes[label] for label in grid.labels] for column in grid.columns)]
    rows = [[one_line(value) for value in row] for row in values]
    lines = tabulate(rows, tablefmt="plain", disable_numparse=True).split("\n")
    if max(map(len, lines)) <= room:
        return [[line] for line in lines]
    return [["stack"], *(wrap(grid.short_heading(column), room - 2) or [""] for column in grid.columns)]


def _letter(mark: Mark) -> str:
    return paint(f"{SOME_UNMEASURED * mark.incomplete:>2}{STATES[mark.state].letter}", mark.state)


def _is_clean(mark: Mark) -> bool:
    return mark.state == "pass" and not mark.incomplete
