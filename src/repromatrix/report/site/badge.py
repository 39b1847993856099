"""The badge. It is green only when every planned cell was measured and every result is a pass."""

from __future__ import annotations

from repromatrix.report.grid import Grid

LABEL = "compatibility"
RED, AMBER, GREY, GREEN = "#b3261e", "#8a5a00", "#62676e", "#1a7f37"
LETTER_WIDTH = 6.3


def render(grid: Grid) -> str:
    message, colour = _verdict(grid)
    left, right = (round(len(text) * LETTER_WIDTH) + 14 for text in (LABEL, message))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">
<title>{LABEL}: {message}</title>
<clipPath id="round"><rect width="{left + right}" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)">
<rect width="{left}" height="20" fill="#3c4148"/><rect x="{left}" width="{right}" height="20" fill="{colour}"/>
</g>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="7" y="14" textLength="{left - 14}">{LABEL}</text>
<text x="{left + 7}" y="14" textLength="{right - 14}">{message}</text>
</g>
</svg>
"""


def _verdict(grid: Grid) -> tuple[str, str]:
    phrases = [phrase for _, phrase in grid.tally]
    if grid.run.exit_code() == 1:
        return f"{phrases[0]}, {grid.coverage}", RED
    if not grid.measured:
        return "nothing measured", GREY
    if grid.run.finished is None:
        return f"unfinished, {grid.coverage}", GREY
    if grid.states["known"]:
        return f"{phrases[0]}, {grid.coverage}", AMBER
    whole = grid.measured == grid.planned and set(grid.states) == {"pass"}
    return ", ".join([*phrases, grid.coverage]), GREEN if whole else GREY
