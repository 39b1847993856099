"""A run as GitHub's Markdown, for compatibility.md, a job summary or a comment."""

from __future__ import annotations

from collections.abc import Iterator

from repromatrix.report.formats.comparisons import markdown_blocks
from repromatrix.report.formats.markdown_text import escape, join_blocks, link, preformatted, table
from repromatrix.report.grid import UNCONFIRMED_KEY, Grid
from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import LEGEND, Mark, State
from repromatrix.report.notes import Note, Section, sections
from repromatrix.report.rows import Row, key_to, table_rows
from repromatrix.results.records import Run
from repromatrix.triage.compare.stored import comparisons_around
from repromatrix.util.text import count, moment

MOST_ROWS = 100  # past this, files are rolled up by folder
MOST_COLUMNS = 8  # past this, the longer side of the table runs down the page


def render(run: Run) -> str:
    grid = Grid(run)
    blocks = [f"# {escape(grid.title)}"]
    blocks += [f"> **{notice}**" for notice in grid.notices]
    what_and_when = ", ".join([*grid.subtitle, moment(run.header.started)])
    blocks.append(f"{escape(what_and_when)}. {grid.closing_line}")
    if grid.files:
        rows = table_rows(grid, MOST_ROWS)
        blocks += [_results_table(grid, rows), _key(grid, rows)]
    blocks += _not_run(grid)
    loud_first = sorted(sections(grid), key=lambda section: not section.loud)
    for section in loud_first:
        blocks += _section(section)
    blocks += markdown_blocks(comparisons_around(run))
    return join_blocks(blocks)


def _results_table(grid: Grid, rows: list[Row]) -> str:
    names = [escape(_full_name(grid, row)) for row in rows]
    headings = [escape(grid.short_heading(column)) for column in grid.columns]
    lines = []
    if len(headings) > max(MOST_COLUMNS, len(rows)):
        for index, heading in enumerate(headings):
            lines.append([heading, *(_mark(row.marks[index]) for row in rows)])
        return table(["Stack", *names], lines)

    for name, row in zip(names, rows, strict=True):
        lines.append([name, *map(_mark, row.marks)])
    return table(["Repro", *headings], lines)


def _full_name(grid: Grid, row: Row) -> str:
    return grid.folder + row.name if row.is_path else row.name


def _mark(mark: Mark) -> str:
    text = mark.text.replace("*", r"\*")
    if mark.state in (State.SKIP, State.NOT_RUN):
        return text
    if mark.state in (State.NEW, State.ERROR):
        text = f"**{text}**"
    return f"{LEGEND[mark.state].symbol} {text}"


def _key(grid: Grid, rows: list[Row]) -> str:
    sentences = []
    if grid.shared:
        sentences.append(f"Every stack: {in_words(grid.shared)}.")
    sentences.append(key_to(rows))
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
        yield preformatted(note.excerpt)
    if note.command:
        yield preformatted(note.command)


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
