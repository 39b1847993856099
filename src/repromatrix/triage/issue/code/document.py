"""An issue's Markdown as a title, prose, and blocks of code or output."""

from __future__ import annotations

import html
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repromatrix.triage.issue.paste import with_real_newlines, without_comments
from repromatrix.util.text import COLOUR_CODE

LONGEST_LINE = 4000  # it keeps every pattern's work bounded
PROMPT = re.compile(r"\s*(?:>>>|In ?\[\d*\]:)(?: |$)")

_GH_HEADER = re.compile(r"\Atitle:\t(.*)\n(?:[\w-]+:\t.*\n|[\w-]+:\n)*--\n")  # as `gh issue view` prints into a pipe
_PRE_OPENS = re.compile(r"<pre\b[^<>]{0,200}>(?:\s*<code\b[^<>]{0,200}>)?", re.IGNORECASE)
_CODE_CLOSES = re.compile(r"</code>\s*\Z", re.IGNORECASE)
_FENCE_AFTER_A_TAG = re.compile(r"(</summary>|<details>|<p>) *(?=```)", re.IGNORECASE)
_TAG = re.compile(r"</?(?:details|summary|p|br|b|div)\b[^<>]{0,200}>", re.IGNORECASE)
_QUOTE_MARK = re.compile(r" {0,3}>(?!>> )(?: |$|(?=>))")
_IMPORT = re.compile(r"\s*(?:import [\w., ]+|from [\w.]+ import [\w*(].*)\s*$")
_SENTENCE = re.compile(r"\s*(?:#{2,6} |[A-Z][a-z']*(?: [^\s=]+){2,}|[A-Z][a-z]+:$)")
_PLAIN_CHARACTERS = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None})


@dataclass(frozen=True)
class Block:
    text: str
    intro: str  # the last line of prose before it, if no other block lies between
    heading: str


@dataclass(frozen=True)
class Document:
    title: str
    prose: str
    blocks: Sequence[Block]
    text: str  # all of it


def read_document(text: str) -> Document:
    lines = with_real_newlines(text).translate(_PLAIN_CHARACTERS).splitlines()
    text = COLOUR_CODE.sub("", "".join(f"{line[:LONGEST_LINE].rstrip()}\n" for line in lines))
    text = _GH_HEADER.sub(lambda header: f"# {header[1]}\n", text)
    text = _FENCE_AFTER_A_TAG.sub("\\1\n", _with_fences_for_pre(without_comments(text)))

    prose: list[str] = []
    blocks = []
    intro = heading = ""
    for is_block, piece in _pieces(text):
        if is_block:
            blocks.append(Block(textwrap.dedent(piece).strip("\n"), intro, heading))
            intro = ""
        elif line := _TAG.sub(" ", piece).strip():
            prose.append(line)
            intro = line
            heading = line if line.startswith("#") else heading
    title = prose[0].lstrip("# ") if prose else ""
    return Document(title, "\n".join(prose), blocks, text)


def _with_fences_for_pre(text: str) -> str:
    start, *pieces = _PRE_OPENS.split(text)
    for piece in pieces:
        inside, closing, after = piece.partition("</pre>")
        start += f"\n```\n{html.unescape(_CODE_CLOSES.sub('', inside))}\n```\n{after}" if closing else piece
    return start


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Yield each block, and each line of prose."""
    from markdown_it import MarkdownIt

    # With HTML on, a fence right after <details> would be HTML. Indented code is found with the unfenced.
    parser = MarkdownIt("commonmark", {"html": False}).disable(["code", "inline"])
    lines = text.split("\n")
    done = 0
    for token in parser.parse(text):
        if token.type == "fence" and token.map:
            yield from _outside_fences(lines[done : token.map[0]])
            yield True, token.content
            done = token.map[1]
    yield from _outside_fences(lines[done:])


def _outside_fences(quoted_lines: Sequence[str]) -> Iterator[tuple[bool, str]]:
    """People paste transcripts and scripts with no fence too."""
    lines = [_unquoted(line) for line in quoted_lines]
    place = 0
    while place < len(lines):
        if PROMPT.match(lines[place]):
            end = _end_of_transcript(lines, place)
        elif _IMPORT.match(lines[place]):
            end = next((later for later in range(place, len(lines)) if _SENTENCE.match(lines[later])), len(lines))
        else:
            yield False, lines[place]
            place += 1
            continue
        yield True, "\n".join(lines[place:end])
        place = end


def _unquoted(line: str) -> str:
    while mark := _QUOTE_MARK.match(line):
        line = line[mark.end() :]
    return line


def _end_of_transcript(lines: Sequence[str], start: int) -> int:
    """It ends at a blank line, unless another prompt follows that."""
    for place in range(start, len(lines)):
        following = lines[place + 1] if place + 1 < len(lines) else ""
        if not lines[place].strip() and not PROMPT.match(following):
            return place
    return len(lines)
