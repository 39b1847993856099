"""A diff as GitHub's Markdown, for a job summary or a comment."""

from __future__ import annotations

from repromatrix.report.formats.markdown_text import escape, join_blocks
from repromatrix.results.records import Run
from repromatrix.triage.diff import text
from repromatrix.triage.diff.changes import Diff

MOST_LINES = 50  # for one cell; GitHub drops a summary of over 1 MiB


def render(diff: Diff, before: Run, after: Run, answer: str | None = None) -> str:
    """`answer` is the yes or no of --strict."""
    blocks = [f"## {escape(answer or text.summary(diff, after))}", f"{escape(text.title(before, after))}."]
    for cell_id, lines in text.lines_by_cell(diff).items():
        items = [f"- {escape(line)}" for line in lines[:MOST_LINES]]
        if len(lines) > MOST_LINES:
            items.append(f"- And {len(lines) - MOST_LINES:,} more lines, which `repromatrix diff` prints.")
        blocks += [f"### {escape(cell_id)}", "\n".join(items)]
    return join_blocks(blocks)
