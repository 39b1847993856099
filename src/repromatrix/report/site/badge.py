"""The badge, which names releases of torch.

It is green only when every repro was measured on every planned cell, and every result is a pass.
"""

from __future__ import annotations

from repromatrix.errors import ExitCode
from repromatrix.incell.wire import TextEnum
from repromatrix.report.grid import Grid
from repromatrix.report.marks import State
from repromatrix.report.site.templating import load_templates
from repromatrix.report.support import Support, as_ranges, support_on
from repromatrix.util.text import count, listed

MOST_RELEASES = 5
LETTER_WIDTH = 6.3  # pixels, on average
WORDS = {  # worst first
    Support.FAILS: "fails",
    Support.UNJUDGED: "errors",
    Support.INCOMPLETE: "not fully tested",
    Support.KNOWN_ISSUES: "known issues",
    Support.SUPPORTED: "passes",
}


class Colour(TextEnum):
    RED = "#b3261e"
    AMBER = "#8a5a00"
    GREY = "#62676e"
    GREEN = "#1a7f37"


def render(grid: Grid) -> str:
    label = "torch" if any(column.axes.get("torch") for column in grid.columns) else "compatibility"
    message = _message(grid)
    template = load_templates().get_template("badge.svg")
    svg = template.render(
        label=label,
        label_width=_text_width(label),
        message=message,
        message_width=_text_width(message),
        tooltip=grid.closing_line,
        colour=_colour(grid),
    )
    return svg + "\n"


def _text_width(text: str) -> int:
    return round(len(text) * LETTER_WIDTH)


def _message(grid: Grid) -> str:
    """Return the worst verdict with its releases, such as "fails on 2.9.1" or "passes on 2.3.1 and 2.5.1"."""
    verdicts = {column: support_on(grid, column) for column in grid.columns}
    worst = next((support for support in WORDS if support in verdicts.values()), None)
    if grid.errors and worst is not Support.FAILS:
        return count(len(grid.errors), "cell error")
    if worst is None:
        return "nothing measured"

    releases = [column.axes.get("torch") for column, support in verdicts.items() if support is worst]
    message = WORDS[worst]
    if ranges := as_ranges([release for release in releases if release]):
        message += f" on {listed(ranges, limit=MOST_RELEASES)}"
    with_evidence = {column.cell.id for column, support in verdicts.items() if support is not Support.UNTESTED}
    if len(with_evidence) < grid.planned:
        message += f" ({len(with_evidence):,} of {count(grid.planned, 'cell')} tested)"
    return message


def _colour(grid: Grid) -> Colour:
    if grid.run.exit_code() == ExitCode.FAILED:
        return Colour.RED
    if grid.has_new_failures or (grid.run.finished and grid.states[State.KNOWN]):
        return Colour.AMBER
    if grid.is_complete and not grid.run.lacks_tests and set(grid.states) == {State.PASS}:
        return Colour.GREEN
    return Colour.GREY
