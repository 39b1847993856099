"""A run as a few lines of Markdown for a README: what is supported, and a verdict for each stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from repromatrix.report.formats.markdown_text import escape, join_blocks, table
from repromatrix.report.grid import UNCONFIRMED_KEY, Column, Grid
from repromatrix.report.grouping import group
from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import state_of, tally
from repromatrix.report.support import Support, as_ranges, support_on
from repromatrix.results.records import Run, Status
from repromatrix.util.text import listed, moment

LEADS = {Support.SUPPORTED: "Supported", Support.KNOWN_ISSUES: "With known issues"}


def render(run: Run) -> str:
    grid = Grid(run)
    verdicts = {column: support_on(grid, column) for column in grid.columns}
    blocks = [f"> **{notice}**" for notice in grid.notices]
    blocks.append("\n".join(_claims(verdicts)) or "No stack is known to be supported.")
    blocks.append(table(["Stack", "Verdict", "Tests"], _rows(grid, verdicts)))
    blocks += _warnings(verdicts)

    subject = ", ".join(grid.subject)
    sentences = [f"Tested {subject} on" if subject else "Tested on", f"{moment(run.header.started)}."]
    sentences.append("Nothing is claimed for any other release.")
    if grid.has_unconfirmed_axes:
        sentences.append(UNCONFIRMED_KEY)
    blocks.append(escape(" ".join(sentences)))
    return join_blocks(blocks)


def _claims(verdicts: dict[Column, Support]) -> Iterator[str]:
    """Yield a line for each set of stacks that have one verdict, and differ only in torch."""
    for support, lead in LEADS.items():
        columns = [column for column, verdict in verdicts.items() if verdict is support]
        for rest, alike in group(columns, _without_torch).items():
            releases = [column.axes["torch"] for column in alike if column.axes.get("torch")]
            claim = f"torch {listed(as_ranges(releases), limit=None)} ({rest})" if releases else rest
            yield f"- **{lead}:** {escape(claim)}"


def _warnings(verdicts: dict[Column, Support]) -> Iterator[str]:
    """Yield what qualifies a claim, such as a lower bound that was not reached."""
    for column, verdict in verdicts.items():
        if verdict in LEADS:
            for warning in column.cell.warnings:
                yield escape(f"On {column.heading}: {warning}")


def _without_torch(column: Column) -> str:
    return in_words({label: value for label, value in column.axes.items() if label != "torch"})


def _rows(grid: Grid, verdicts: dict[Column, Support]) -> Iterator[list[str]]:
    for column, verdict in verdicts.items():
        totals = tally(Counter(map(state_of, column.results.values())))
        yield [escape(column.heading), verdict, ", ".join(total.phrase for total in totals)]

    with_a_column = {column.cell.id for column in grid.columns if column.cell.status != Status.ERROR}
    with_a_row = [column.cell for column in grid.columns]
    for cell in grid.run.cells:
        is_superseded = cell.status == Status.NOT_RUN and cell.id in with_a_column
        if cell not in with_a_row and not is_superseded:
            verdict = Support.UNJUDGED if cell.status == Status.ERROR else Support.UNTESTED
            yield [escape(f"{declared_in_words(cell) or cell.id} (as declared)"), verdict, "none ran"]
