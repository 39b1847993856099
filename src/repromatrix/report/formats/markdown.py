"""A run as GitHub's Markdown: compatibility.md, a job summary, a comment."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence

from repromatrix.report.formats.terminal_table import key_in_words
from repromatrix.report.grid import Grid
from repromatrix.report.headings import UNCONFIRMED, declared_in_words, in_words
from repromatrix.report.marks import STATES, Mark
from repromatrix.report.notes import Note, Section, sections
from repromatrix.results.records import Run
from repromatrix.util.text import count, moment, one_line, printable, web_link

MOST_COLUMNS = 8  # past this, the longer side of the table runs down the page

# An underscore inside a word is not markup, and most file names have one.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"^(?=[-+#=]|\d+[.)](?:\s|$))(\d*)(.)")


def render(run: Run) -> str:
    grid = Grid(run)
    blocks = [
        "# Compatibility",
        *(f"> **{notice}**" for notice in grid.notices),
        f"{escape(moment(run.header.started))}. {grid.closing_line}",
        *_results(grid),
        *_not_run(grid),
    ]
    for section in sorted(sections(grid), key=lambda section: not section.loud):
        blocks += _section(section)
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Text that stays text, in a table, a list or a paragraph."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text).strip(), quote=False))
    return _STARTS_A_BLOCK.sub(r"\1\\\2", escaped)


def _results(grid: Grid) -> Iterator[str]:
    if not grid.files:
        return
    marks = [[column.mark(file) for column in grid.columns] for file in grid.files]
    rows = [["Repro", *(escape(grid.short_heading(column)) for column in grid.columns)]]
    rows += [[escape(file), *map(_said, row)] for file, row in zip(grid.files, marks, strict=True)]
    if len(grid.columns) > max(MOST_COLUMNS, len(grid.files)):
        rows[0][0] = "Stack"
        rows = [list(row) for row in zip(*rows, strict=True)]
    yield _table(rows)
    key = [key_in_words([mark for row in marks for mark in row])]
    if grid.shared:
        key.insert(0, f"Every stack: {in_words(grid.shared)}.")
    if any(column.cell.unconfirmed for column in grid.columns):
        key.append(f"{UNCONFIRMED} marks what was declared, but could not be confirmed.")
    yield escape(" ".join(key))


def _not_run(grid: Grid) -> Iterator[str]:
    if grid.not_run or grid.not_selected:
        yield "## Not run"
    if grid.not_run:
        rows = [[cell.id, declared_in_words(cell), f"not run: {cell.reason}"] for cell in grid.not_run]
        yield _table([["Cell", "Declared", "Reason"], *([escape(text) for text in row] for row in rows)])
    if grid.not_selected:
        yield f"{count(len(grid.not_selected), 'cell')} not selected."


def _section(section: Section) -> Iterator[str]:
    yield f"## {section.title}"
    if section.loud:
        for note in section.notes:
            yield f"### {escape(note.title)}"
            yield "\n".join(f"- {line}" for line in _lines(note))
            yield from (f"<pre>\n{_verbatim(text)}\n</pre>" for text in (note.excerpt, note.command) if text)
    else:
        between = ": " if section.brief else "\n  - "
        yield "\n".join(between.join([f"- {escape(note.title)}", *_lines(note)]) for note in section.notes)
    if section.left_out:
        yield section.ending


def _lines(note: Note) -> list[str]:
    lines = [escape(line) for line in note.lines if line.strip()]
    if note.link:
        lines.append(f"<{printable(note.link)}>" if web_link(note.link) else escape(note.link))
    return lines + ([f"Log: {escape(note.log)}"] if note.log else [])


def _verbatim(text: str) -> str:
    return html.escape(printable(text), quote=False)


def _said(mark: Mark) -> str:
    text = mark.text.replace("*", r"\*")
    if mark.state in ("skip", "not-run"):
        return text
    return f"{STATES[mark.state].symbol} " + (f"**{text}**" if mark.state in ("new", "error") else text)


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))
