"""Comparisons as text for a terminal, and as Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from repromatrix.report.comparisons import Row, Shown
from repromatrix.report.formats.markdown_text import escape, preformatted, table
from repromatrix.triage.compare.comparison import Comparison, Likeness
from repromatrix.util.text import moment, one_line

BAR_WIDTH = 20
MOST_IN_MARKDOWN = 50


def as_text(comparisons: Sequence[Comparison]) -> str:
    return "\n\n".join("\n".join(map(one_line, _text_lines(Shown(comparison)))) for comparison in comparisons)


def _text_lines(shown: Shown) -> Iterator[str]:
    yield shown.title
    stack_width = max(len(row.stack) for row in shown.rows)
    verdict_width = max(len(row.verdict) for row in shown.rows)
    for row, lines in _with_new_lines(shown.rows):
        yield f"  {row.stack:{stack_width}}  {row.verdict:{verdict_width}}  {row.judgement.detail}".rstrip()
        yield from (f"    {line}" for line in lines)
    yield shown.agreement
    if shown.method:
        yield shown.method


def _with_new_lines(rows: Sequence[Row]) -> Iterator[tuple[Row, Sequence[str]]]:
    """Give each row the lines that differ, unless an earlier row has shown the very same."""
    seen = set()
    for row in rows:
        lines = tuple(row.judgement.lines)
        yield row, () if lines in seen else lines
        seen.add(lines)


def markdown_blocks(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if comparisons:
        yield "## Comparisons"
    differing_first = sorted(comparisons, key=lambda comparison: not comparison.differs)
    for comparison in differing_first[:MOST_IN_MARKDOWN]:
        shown = Shown(comparison)
        yield f"### {escape(shown.title)}"
        yield escape(f"{shown.agreement} {shown.method} Measured {moment(comparison.started)}.")
        yield _markdown_table(shown)
        for row, lines in _with_new_lines(shown.rows):
            if lines:
                yield preformatted("\n".join([f"{row.stack}:", *lines]))
    if len(comparisons) > MOST_IN_MARKDOWN:
        yield f"And {len(comparisons) - MOST_IN_MARKDOWN:,} more, which the site shows."


def _markdown_table(shown: Shown) -> str:
    largest = max(row.judgement.ratio or 0 for row in shown.rows)
    lines = []
    for row in shown.rows:
        verdict = f"**{row.verdict}**" if row.verdict == Likeness.DIFFERS else row.verdict
        bar = [_bar(row.judgement.ratio, largest)] if shown.has_ratios else []
        lines.append([escape(row.stack), verdict, *bar, escape(row.judgement.detail)])
    plot = [shown.comparison.by.capitalize()] if shown.has_ratios else []
    return table(["Stack", "Verdict", *plot, "Detail"], lines)


def _bar(ratio: float | None, largest: float) -> str:
    return "█" * max(1, round(BAR_WIDTH * ratio / largest)) if ratio else ""
