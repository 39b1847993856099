"""A run as GitHub's Markdown, for compatibility.md, a job summary or a comment."""

from __future__ import annotations

import html
from collections.abc import Iterator

from repromatrix.report.formats.markdown_text import escape, join_blocks, link, table
from repromatrix.report.grid import UNCONFIRMED_KEY, Grid
from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import LEGEND, Mark, State
from repromatrix.report.notes import Note, Section, sections
from repromatrix.results.records import Run
from repromatrix.util.text import count, moment, printable

MOST_COLUMNS = 8  # past this, the longer side of the table runs down the page


def render(run: Run) -> str:
    grid = Grid(run)
    blocks = ["# Compatibility"]
    blocks += [f"> **{notice}**" for notice in grid.notices]
    blocks.append(f"{escape(moment(run.header.started))}. {grid.closing_line}")
    if grid.files:
        blocks += [_results_table(grid), _key(grid)]
    blocks += _not_run(grid)
    loud_first = sorted(sections(grid), key=lambda section: not section.loud)
    for section in loud_first:
        blocks += _section(section)
    return join_blocks(blocks)


def _results_table(grid: Grid) -> str:
    files = [escape(file) for file in grid.files]
    headings = [escape(grid.short_heading(column)) for column in grid.columns]
    rows = []
    if len(headings) > max(MOST_COLUMNS, len(files)):
        for heading, column in zip(headings, grid.columns, strict=True):
            marks = [_mark(column.mark(file)) for file in grid.files]
            rows.append([heading, *marks])
        return table(["Stack", *files], rows)

    for name, file in zip(files, grid.files, strict=True):
        marks = [_mark(column.mark(file)) for column in grid.columns]
        rows.append([name, *marks])
    return table(["Repro", *headings], rows)


def _mark(mark: Mark) -> str:
    text = mark.text.replace("*", r"\*")
    if mark.state in (State.SKIP, State.NOT_RUN):
        return text
    if mark.state in (State.NEW, State.ERROR):
        text = f"**{text}**"
    return f"{LEGEND[mark.state].symbol} {text}"


def _key(grid: Grid) -> str:
    sentences = []
    if grid.shared:
        sentences.append(f"Every stack: {in_words(grid.shared)}.")
    sentences.append(grid.key)
    if grid.has_unconfirmed_axes:
        sentences.append(UNCONFIRMED_KEY)
    return escape(" ".join(sentences))


def _not_run(grid: Grid) -> Iterator[str]:
    if grid.not_run or grid.not_selected:
        yield "## Not run"
    if grid.not_run:
        rows = []
        for cell in grid.not_run:
            row = [cell.id, declared_in_words(cell), f"not run: {cell.reason}"]
            rows.append([escape(entry) for entry in row])
        yield table(["Cell", "Declared", "Reason"], rows)
    if grid.not_selected:
        yield f"{count(len(grid.not_selected), 'cell')} not selected."


def _section(section: Section) -> Iterator[str]:
    yield f"## {section.title}"
    if section.loud:
        for note in section.notes:
            yield from _subsection(note)
    else:
        items = [_list_item(note, brief=section.brief) for note in section.notes]
        yield "\n".join(items)
    if section.left_out:
        yield section.ending


def _subsection(note: Note) -> Iterator[str]:
    yield f"### {escape(note.title)}"
    yield "\n".join(f"- {line}" for line in _lines(note))
    if note.excerpt:
        yield _preformatted(note.excerpt)
    if note.command:
        yield _preformatted(note.command)


def _list_item(note: Note, *, brief: bool) -> str:
    separator = ": " if brief else "\n  - "
    return "- " + separator.join([escape(note.title), *_lines(note)])


def _lines(note: Note) -> list[str]:
    lines = [escape(line) for line in note.lines if line.strip()]
    if note.link:
        lines.append(link(note.link))
    if note.log:
        lines.append(f"Log: {escape(note.log)}")
    return lines


def _preformatted(text: str) -> str:
    escaped = html.escape(printable(text), quote=False)
    return f"<pre>\n{escaped}\n</pre>"
