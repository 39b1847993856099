"""The badge. It is green only when every repro was measured on every planned cell, and every result is a pass."""

from __future__ import annotations

from typing import NamedTuple

from repromatrix.errors import ExitCode
from repromatrix.incell.wire import TextEnum
from repromatrix.report.grid import Grid
from repromatrix.report.marks import State
from repromatrix.report.site.templating import load_templates

LABEL = "compatibility"
LETTER_WIDTH = 6.3  # pixels, on average


class Colour(TextEnum):
    RED = "#b3261e"
    AMBER = "#8a5a00"
    GREY = "#62676e"
    GREEN = "#1a7f37"


class Badge(NamedTuple):
    message: str
    colour: Colour


def render(grid: Grid) -> str:
    badge = _badge_for(grid)
    template = load_templates().get_template("badge.svg")
    svg = template.render(
        label=LABEL,
        label_width=_text_width(LABEL),
        message=badge.message,
        message_width=_text_width(badge.message),
        colour=badge.colour,
    )
    return svg + "\n"


def _text_width(text: str) -> int:
    return round(len(text) * LETTER_WIDTH)


def _badge_for(grid: Grid) -> Badge:
    worst_first = [total.phrase for total in grid.tally]
    if grid.run.exit_code() == ExitCode.FAILED:
        return Badge(f"{worst_first[0]}, {grid.coverage}", Colour.RED)
    if not grid.measured:
        return Badge("nothing measured", Colour.GREY)
    if grid.run.finished is None:
        return Badge(f"unfinished, {grid.coverage}", Colour.GREY)
    if grid.states[State.KNOWN]:
        return Badge(f"{worst_first[0]}, {grid.coverage}", Colour.AMBER)

    message = ", ".join([*worst_first, grid.coverage])
    if grid.run.lacks_tests:
        return Badge(f"{message}, not every repro", Colour.GREY)
    if grid.is_complete and set(grid.states) == {State.PASS}:
        return Badge(message, Colour.GREEN)
    return Badge(message, Colour.GREY)
