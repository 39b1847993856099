"""Other people's text made safe to show, and small pieces of English."""

from __future__ import annotations

import re
from collections.abc import Sequence

URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+(?:@[^/\s@\"',]*)*(?=@)")  # a password may hold an @
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Controls, what reverses or breaks a line, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"([0-9]{1,18})")
_WEB_LINK = re.compile(r"https?://[^\s<>\"\\]+")
_ELLIPSIS = "..."


def printable(text: str) -> str:
    """Drop colour codes, and spell out every other control character except tab and newline."""
    text = text.replace("\r\n", "\n")
    text = COLOUR_CODE.sub("", text)
    return _UNPRINTABLE.sub(_spell_out, text)


def _spell_out(character: re.Match[str]) -> str:
    return ascii(character[0]).strip("'")


def one_line(text: str) -> str:
    """Return `printable` text on a single line."""
    return printable(text).replace("\n", " ").replace("\t", " ")


def plain(text: str, limit: int | None = None) -> str:
    """Return one line for use in a sentence: control characters become spaces, and the end is cut at `limit`."""
    if not text.isprintable():
        characters = [character if character.isprintable() else " " for character in text]
        text = " ".join("".join(characters).split())
    if limit is None or len(text) <= limit:
        return text
    return text[: limit - len(_ELLIPSIS)].rstrip() + _ELLIPSIS


def shorten(text: str, width: int) -> str:
    """Cut from the middle, because both ends of a path or a test's name tell it from its neighbours."""
    if len(text) <= width:
        return text
    room = width - len(_ELLIPSIS)
    head = room // 2
    tail_start = len(text) - (room - head)
    return text[:head] + _ELLIPSIS + text[tail_start:]


def tail(log: str, lines: int, width: int = 400) -> str:
    """Return the last lines of a log, shortened and printable."""
    last_lines = log.rstrip().rsplit("\n", lines)[-lines:]
    shortened = [shorten(line.rstrip(), width) for line in last_lines]
    return printable("\n".join(shortened))


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def count(number: int, noun: str) -> str:
    """Return "1 cell", "1,200 cells" or "2 passes"."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def listed(items: Sequence[str], word: str = "and", limit: int | None = 6) -> str:
    """Return "a, b and c". Past `limit` items, the last is "N more"."""
    if limit is not None and len(items) > limit:
        shown = items[: limit - 1]
        items = [*shown, f"{len(items) - len(shown)} more"]
    if len(items) <= 1:
        return "".join(items)
    return f"{', '.join(items[:-1])} {word} {items[-1]}"


def some(names: Sequence[str], most: int) -> str:
    """Return "a, b, c", or "a, b and 7 more" when there are more than `most`."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def natural(text: str) -> list[tuple[int, str]]:
    """Return a sort key by which 2.9 comes before 2.10."""
    key = []
    for place, piece in enumerate(_NUMBER.split(text)):
        is_number = place % 2 == 1
        key.append((int(piece) if is_number else 0, piece))
    return key


def moment(timestamp: str) -> str:
    """Return "2026-03-01 02:00 UTC" for a stored timestamp."""
    to_the_minute = timestamp[: len("2026-03-01T02:00")]
    return f"{to_the_minute.replace('T', ' ')} UTC"


def web_link(link: str | None) -> str | None:
    """Return the text if it may become a link. A known issue's `link` is free text."""
    if link and _WEB_LINK.fullmatch(link):
        return link
    return None
