"""Pieces of GitHub's Markdown, in which other people's text stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence

from repromatrix.util.text import one_line, printable, web_link

_MARKUP = re.compile(
    r"""
    [\\`*\[\]|~$]
    # An underscore inside a word is not markup, and most file names have one.
    | (?<![^\W_])_
    | _(?![^\W_])
    """,
    re.VERBOSE,
)
# What starts a list or a heading: "- item", "# title", "1. item". The second group is the character to escape.
_STARTS_A_BLOCK = re.compile(r"^(?=[-+#=]|\d+[.)](?:\s|$))(\d*)(.)")


def escape(text: str) -> str:
    """Return text that stays text in a table, a list or a paragraph."""
    text = one_line(text).strip()
    text = html.escape(text, quote=False)
    text = _MARKUP.sub(r"\\\g<0>", text)
    return _STARTS_A_BLOCK.sub(r"\1\\\2", text)


def link(address: str) -> str:
    """Return a link if the address is one on the web, and otherwise plain text."""
    if web_link(address):
        return f"<{printable(address)}>"
    return escape(address)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of entries that are already escaped.

    It is not padded, as tabulate's are, so one changed entry changes only one line of a committed compatibility.md.
    """
    rule = ["---"] * len(header)
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join(lines)


def preformatted(text: str) -> str:
    escaped = html.escape(printable(text), quote=False)
    return f"<pre>\n{escaped}\n</pre>"


def join_blocks(blocks: Iterable[str]) -> str:
    """Return a document made of those blocks that are not empty."""
    return "\n\n".join(filter(None, blocks)) + "\n"
