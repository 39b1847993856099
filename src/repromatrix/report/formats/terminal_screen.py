"""The width and the colours of the terminal format."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
from dataclasses import dataclass

from repromatrix.report.marks import State
from repromatrix.util.text import one_line

PIPED_WIDTH = 80
NARROWEST_SCREEN = 60

# Styles, as rich spells them.
PLAIN = "none"
BOLD = "bold"
QUIET = "dim"
LOUD = "bold red"
STATE_STYLES = {
    State.NEW: LOUD,
    State.ERROR: "bold magenta",
    State.KNOWN: "yellow",
    State.NOT_RUN: QUIET,
    State.NO_GPU: "cyan",
    State.PASS: "green",
    State.SKIP: QUIET,
}

_BEFORE_AN_UNBREAKABLE_SPACE = re.compile(
    r"""
    (
        \b(?:torch|driver|CUDA|ROCm|Python)(?=[ ]\d)  # torch 2.5.1
        | (?:,[ ]|\()\d+  # ", 2 GPUs" and "(3 cases)"
    )[ ]
    """,
    re.VERBOSE,
)
_UNBREAKABLE_SPACE = "\0"  # `one_line` leaves none of these in the text


@dataclass(frozen=True)
class Screen:
    """Where the text is going. The default is a pipe or a file."""

    width: int = PIPED_WIDTH
    colour: bool = False

    @classmethod
    def of_stdout(cls) -> Screen:
        if not sys.stdout.isatty():
            return cls()
        width = max(shutil.get_terminal_size().columns, NARROWEST_SCREEN)
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(width, colour)

    def paint(self, text: str, style: str) -> str:
        if not self.colour:
            return text
        from rich.style import Style  # slow to import, and a pipe never needs it

        return Style.parse(style).render(text)

    def wrap(self, text: str, style: str = PLAIN, *, indent: int = 0, hanging: int = 0) -> list[str]:
        """Return printable lines that fit, without parting a number from its name. `hanging` adds to `indent`."""
        glued = _BEFORE_AN_UNBREAKABLE_SPACE.sub(rf"\g<1>{_UNBREAKABLE_SPACE}", one_line(text))
        lines = textwrap.wrap(
            glued,
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hanging),
            break_on_hyphens=False,
        )
        return [self.paint(line.replace(_UNBREAKABLE_SPACE, " "), style) for line in lines]
