"""The table at a terminal's width: in words while the stacks fit side by side, and otherwise a line for each stack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from repromatrix.report.formats.terminal_screen import BOLD, STATE_STYLES, Screen
from repromatrix.report.grid import UNCONFIRMED_KEY, Column, Grid
from repromatrix.report.headings import in_words
from repromatrix.report.marks import LEGEND, SOME_UNMEASURED, Mark
from repromatrix.report.rows import Row, key_to, marks_in, table_rows
from repromatrix.util.text import one_line, shorten

GAP = "  "  # between columns
NARROWEST_NAMES = 24
MOST_ROWS = 15  # past this, files are rolled up by folder
FILES_IN_A_BAND = 12
LETTER_WIDTH = 3  # of a file's column, when each stack has a line


def table(grid: Grid, screen: Screen) -> Iterator[str]:
    if not grid.files:
        return
    rows = table_rows(grid, MOST_ROWS)
    yield from _side_by_side(grid, rows, screen) or _stack_by_stack(grid, rows, screen)
    if grid.shared:
        subject = "Every stack" if len(grid.columns) > 1 else "On"
        yield from screen.wrap(f"{subject}: {in_words(grid.shared)}.")
    if grid.has_unconfirmed_axes:
        yield UNCONFIRMED_KEY


def _corner(grid: Grid) -> str:
    """Return the title of the files' names."""
    return one_line(grid.folder) or "repro"


def _heading(grid: Grid, column: Column) -> list[str]:
    return [one_line(column.axes[label]) for label in grid.labels]


# A column for each stack. Every `run` prints this, so it uses only rich.cells: rich.table and tabulate each take
# several times as long to import, and tabulate does not know the width of a wide character.


def _side_by_side(grid: Grid, rows: Sequence[Row], screen: Screen) -> list[str] | None:
    """Return the table's lines, or None if the stacks leave too little room for the files' names."""
    from rich.cells import set_cell_size

    widths = [_column_width(grid, rows, index) for index in range(len(grid.columns))]
    names_width = _names_width(grid, rows, room=screen.width - sum(widths) - len(GAP) * len(widths))
    if names_width is None:
        return None

    lines = []
    for label in grid.labels:
        values = [one_line(column.axes[label]) for column in grid.columns]
        heading = GAP.join(map(set_cell_size, values, widths)).rstrip()
        name = _fit(one_line(label), names_width).rjust(names_width)
        lines.append(name + GAP + screen.paint(heading, BOLD))

    corner = _fit(f"{_corner(grid)} ", names_width).ljust(names_width, "-")
    rules = ["-" * width for width in widths]
    lines.append(GAP.join([corner, *rules]))

    for row in rows:
        name = set_cell_size(_fit(one_line(row.name), names_width), names_width)
        lines.append(name + GAP + _words(row.marks, widths, screen))
    return [*lines, "", *screen.wrap(key_to(rows))]


def _column_width(grid: Grid, rows: Sequence[Row], index: int) -> int:
    from rich.cells import cell_len

    marks = [row.marks[index].text for row in rows]
    return max(map(cell_len, _heading(grid, grid.columns[index]) + marks))


def _names_width(grid: Grid, rows: Sequence[Row], room: int) -> int | None:
    """Return the width of the first column, or None if the names would have to be cut too short."""
    from rich.cells import cell_len

    entries = [f"{_corner(grid)} "]
    entries += [one_line(label) for label in grid.labels]
    entries += [one_line(row.name) for row in rows]
    wanted = max(map(cell_len, entries))
    if room < min(wanted, NARROWEST_NAMES):
        return None
    return min(wanted, room)


def _fit(text: str, width: int) -> str:
    """Shorten text to a width on the screen, where a wide character takes two places."""
    from rich.cells import cell_len

    length = width
    while cell_len(shorten(text, length)) > width:
        length -= 1
    return shorten(text, length)


def _words(marks: Sequence[Mark], widths: Sequence[int], screen: Screen) -> str:
    from rich.cells import set_cell_size

    words = [set_cell_size(mark.text, width) for mark, width in zip(marks, widths, strict=True)]
    words[-1] = words[-1].rstrip()
    styles = [STATE_STYLES[mark.state] for mark in marks]
    return GAP.join(map(screen.paint, words, styles))


# A line for each stack, with a letter for each file. The files are numbered, and shown a band at a time.


def _stack_by_stack(grid: Grid, rows: Sequence[Row], screen: Screen) -> Iterator[str]:
    for start in range(0, len(rows), FILES_IN_A_BAND):
        band = rows[start : start + FILES_IN_A_BAND]
        yield from _numbered_files(grid, band, screen)
        yield ""
        yield from _band(grid, band, screen)
        yield ""
    yield from _legend(rows, screen)


def _numbered_files(grid: Grid, rows: Sequence[Row], screen: Screen) -> Iterator[str]:
    yield _corner(grid)
    room = screen.width - LETTER_WIDTH - len(GAP)
    for number, row in enumerate(rows, start=1):
        yield f"{number:{LETTER_WIDTH}}{GAP}{shorten(one_line(row.name), room)}"


def _band(grid: Grid, rows: Sequence[Row], screen: Screen) -> Iterator[str]:
    margin = LETTER_WIDTH * len(rows) + len(GAP)
    title, headings = _stack_headings(grid, room=screen.width - margin)
    numbers = [f"{number:{LETTER_WIDTH}}" for number in range(1, len(rows) + 1)]
    yield screen.paint("".join(numbers) + GAP + title, BOLD)

    for index, (first_line, *more_lines) in enumerate(headings):
        letters = [_letter(row.marks[index], screen) for row in rows]
        yield "".join(letters) + GAP + first_line
        for line in more_lines:
            yield " " * margin + GAP + line


def _stack_headings(grid: Grid, room: int) -> tuple[str, list[list[str]]]:
    """Return a title, and each stack's lines: in aligned columns where those fit, and otherwise in words."""
    from tabulate import tabulate

    rows = [[one_line(label) for label in grid.labels]]
    rows += [_heading(grid, column) for column in grid.columns]
    lines = tabulate(rows, tablefmt="plain", disable_numparse=True).split("\n")
    if max(map(len, lines)) <= room:
        title, *aligned = lines
        return title, [[line] for line in aligned]

    beside_the_letters = Screen(width=room - len(GAP))
    wrapped = [beside_the_letters.wrap(grid.short_heading(column)) for column in grid.columns]
    return "stack", [heading or [""] for heading in wrapped]


def _letter(mark: Mark, screen: Screen) -> str:
    letter = LEGEND[mark.state].letter
    if mark.incomplete:
        letter = SOME_UNMEASURED + letter
    return screen.paint(f"{letter:>{LETTER_WIDTH}}", STATE_STYLES[mark.state])


def _legend(rows: Sequence[Row], screen: Screen) -> Iterator[str]:
    """Yield the meaning of each letter that the table holds."""
    marks = marks_in(rows)
    states = {mark.state for mark in marks}

    for state, legend in LEGEND.items():
        if state in states:
            letter = screen.paint(legend.letter, STATE_STYLES[state])
            yield f"  {letter}  {legend.meaning}"
    if any(mark.incomplete for mark in marks):
        yield f"  {SOME_UNMEASURED}  some of its cases were not measured"
