"""Explains one repro: sorts its results into passes and distinct failures, and fits a rule to each failure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from repromatrix.matrix.axes import field_for
from repromatrix.results.records import Result
from repromatrix.results.signature import signature
from repromatrix.triage.explain.evidence import Evidence
from repromatrix.triage.explain.explanation import Explanation
from repromatrix.triage.explain.fit import Fit, fit_failure
from repromatrix.triage.explain.rules import Split
from repromatrix.triage.explain.workarounds import Workaround
from repromatrix.util.text import count, plain

MOST_FAILURES = 4  # distinct failures explained for one repro; the rest are counted
_MESSAGE_WIDTH = 80


@dataclass
class _SortedRows:
    """The rows in which one repro was measured, by what happened there. Each list ascends."""

    failures: list[list[int]] = field(default_factory=list)  # one list for each distinct failure
    passing: list[int] = field(default_factory=list)
    unopened: list[int] = field(default_factory=list)  # passes that never opened their cell's GPU


class Explainer:
    """Explains the repros of one run. Workarounds are given for `wanted_cells`, or for any cell if that is None."""

    def __init__(self, evidence: Evidence, wanted_cells: Collection[str] | None) -> None:
        self._evidence = evidence
        self._wanted_cells = wanted_cells
        # A suite's cases mostly fail in the same cells, so each pattern is fitted once.
        self._fits: dict[tuple[Split, tuple[int, ...]], Fit] = {}

    def explain(self, repro: str, results: Sequence[Result]) -> Explanation | None:
        """Explain a repro from its measured results. Return None if it fails on no stack that the run records."""
        by_row = self._results_by_row(results)
        rows = self._sort_rows(by_row)
        if not rows.failures:
            return None

        commonest = sorted(rows.failures, key=len, reverse=True)[:MOST_FAILURES]
        shown = sorted(commonest)
        fits = [self._fit(failing, rows, by_row) for failing in shown]
        if len(rows.failures) == 1:
            rule = fits[0].text
        else:
            examples = [by_row[failing[0]] for failing in shown]
            rule = _several_failures(examples, fits, total=len(rows.failures))

        axes = _axes_of(fits)
        rule += _caveats(by_row.values(), axes, unopened=len(rows.unopened))
        return Explanation(repro, plain(rule), axes, _workarounds_of(fits), _next_cell_of(fits))

    def _results_by_row(self, results: Sequence[Result]) -> dict[int, Result]:
        row_of = self._evidence.row_of
        by_row = {}
        for result in results:
            row = row_of.get((result.cell, result.stack))
            if row is not None:
                by_row[row] = result
        return by_row

    def _sort_rows(self, by_row: Mapping[int, Result]) -> _SortedRows:
        rows = _SortedRows()
        by_signature: dict[str, list[int]] = {}
        for row in sorted(by_row):
            result = by_row[row]
            if result.failed:
                by_signature.setdefault(signature(result), []).append(row)
            elif result.used_gpu is False and self._evidence.on_gpu[row]:
                rows.unopened.append(row)
            else:
                rows.passing.append(row)
        rows.failures.extend(by_signature.values())
        return rows

    def _fit(self, failing: Sequence[int], rows: _SortedRows, by_row: Mapping[int, Result]) -> Fit:
        if any(by_row[row].used_gpu for row in failing):
            # A pass that never opened the GPU says nothing about a failure that did.
            split = Split(tuple(failing), tuple(rows.passing))
            measured = by_row.keys() - rows.unopened
        else:
            split = Split(tuple(failing), tuple(rows.passing), tuple(rows.unopened))
            measured = set(by_row)

        measured_rows = tuple(sorted(measured))
        fit = self._fits.get((split, measured_rows))
        if fit is None:
            fit = fit_failure(self._evidence, split, measured_rows, self._wanted_cells)
            self._fits[split, measured_rows] = fit
        return fit


def _several_failures(examples: Sequence[Result], fits: Sequence[Fit], total: int) -> str:
    clauses = []
    for number, (example, fit) in enumerate(zip(examples, fits, strict=True), start=1):
        message = plain(example.message or example.outcome, _MESSAGE_WIDTH)
        clauses.append(f'({number}) "{message}" {fit.text}')
    if total > len(fits):
        clauses.append(f"and {total - len(fits)} rarer ones")
    return f"{total} different failures: {'; '.join(clauses)}"


def _caveats(results: Collection[Result], axes: Sequence[str], unopened: int) -> str:
    """Return the clauses that say what weakens the evidence, to append to a rule."""
    text = ""
    if unopened and _gpu_may_matter(results, axes):
        text += f"; no evidence about the GPU from {count(unopened, 'pass')} that did not open it"
    sources = {result.source for result in results}
    if len(sources) > 1:
        text += "; the repro's source was not the same in every cell"
    return text


def _gpu_may_matter(results: Collection[Result], axes: Sequence[str]) -> bool:
    if not axes or any(field_for(axis).on_gpu for axis in axes):
        return True
    return any(result.used_gpu for result in results)


def _axes_of(fits: Sequence[Fit]) -> list[str]:
    axes: list[str] = []
    for fit in fits:
        axes += fit.axes
    return list(dict.fromkeys(axes))


def _workarounds_of(fits: Sequence[Fit]) -> tuple[Workaround, ...]:
    workarounds: list[Workaround] = []
    for fit in fits:
        workarounds += fit.workarounds
    return tuple(workarounds)


def _next_cell_of(fits: Sequence[Fit]) -> str | None:
    for fit in fits:
        if fit.next_cell:
            return plain(fit.next_cell)
    return None
