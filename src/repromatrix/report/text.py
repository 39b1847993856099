"""Users' text made safe to show, and small pieces of wording."""

from __future__ import annotations

import re
from collections.abc import Sequence

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Controls, what reverses or breaks a line, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Drops colour codes, and spells out every other control character but tab and newline."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], _COLOUR.sub("", text.replace("\r\n", "\n")))


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def shorten(text: str, width: int) -> str:
    """Cuts from the middle: both ends of a path or a test's name tell it from its neighbours."""
    if len(text) <= width:
        return text
    head = (width - 3) // 2
    return f"{text[:head]}...{text[len(text) - (width - 3 - head) :]}"


def tail(log: str, lines: int, width: int = 400) -> str:
    last = log.rstrip().rsplit("\n", lines)[-lines:]
    return printable("\n".join(shorten(line.rstrip(), width) for line in last))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key by which 2.9 comes before 2.10."""
    pieces = re.split(r"([0-9]{1,18})", text)
    return [(int(piece) if place % 2 else 0, piece) for place, piece in enumerate(pieces)]


def moment(timestamp: str) -> str:
    return f"{timestamp[:16].replace('T', ' ')} UTC"


def web_link(link: str | None) -> str | None:
    """Only these may become links: a known issue's `link` is free text."""
    return link if link and re.fullmatch(r"https?://[^\s<>\"\\]+", link) else None
