"""Names the axis along which a comparison's cells differ, by the rules that explain a failure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from repromatrix.results.records import Run
from repromatrix.triage.compare.comparison import Comparison, Entry, Likeness
from repromatrix.triage.explain.evidence import Evidence
from repromatrix.triage.explain.explanation import Explanation
from repromatrix.triage.explain.fit import fit_failure
from repromatrix.triage.explain.rules import Split
from repromatrix.triage.explain.text import DIFFERING
from repromatrix.util.text import plain


def explain_differences(
    run: Run, comparisons: Iterable[Comparison], cells: Collection[str] | None = None
) -> Iterator[Explanation]:
    """With `cells`, explain only the comparisons in which one of those differs."""
    evidence = Evidence(run.cells)

    def rows_of(entries: Sequence[Entry]) -> tuple[int, ...]:
        return tuple(sorted(evidence.row_of[entry.cell.id, entry.cell.stack] for entry in entries))

    for comparison in comparisons:
        differing = [entry for entry in comparison.others if entry.judgement.verdict is Likeness.DIFFERS]
        if not any(cells is None or entry.cell.id in cells for entry in differing):
            continue
        agreeing = [comparison.baseline, *(entry for entry in comparison.others if entry.judgement.agrees)]
        split = Split(rows_of(differing), rows_of(agreeing))
        fit = fit_failure(evidence, split, rows_of([*differing, *agreeing]), wanted_cells=(), verbs=DIFFERING)
        yield Explanation(comparison.repro, plain(fit.text), list(fit.axes), next_cell=fit.next_cell, by=comparison.by)
