"""What every format shows of a comparison: a row for each cell, and which cells agree."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from repromatrix.incell.wire import MEASURED_BY
from repromatrix.report.headings import declared_in_words, in_words, observed_axes
from repromatrix.results.records import Status
from repromatrix.triage.compare.comparison import Comparison, Entry, Judgement, Likeness
from repromatrix.util.text import count, listed

BASELINE = "baseline"


@dataclass(frozen=True)
class Row:
    stack: str
    verdict: str
    judgement: Judgement


class Shown:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.title = f"{comparison.repro}, by {comparison.by}"
        ran = [entry for entry in comparison.entries if entry.cell.status is Status.RAN]
        headings = observed_axes([entry.cell for entry in ran])
        varying = [label for label in next(iter(headings), {}) if len({each[label] for each in headings}) > 1]
        self._shared = {label: value for each in headings[:1] for label, value in each.items() if label not in varying}
        self._names = {
            id(entry): in_words({label: heading[label] for label in varying or heading})
            for entry, heading in zip(ran, headings, strict=True)
        }

    def name_of(self, entry: Entry) -> str:
        """A cell that ran is named for what was observed, and any other for what it declared."""
        return self._names.get(id(entry)) or declared_in_words(entry.cell) or entry.cell.id

    @cached_property
    def rows(self) -> list[Row]:
        rows = []
        for entry in self.comparison.entries:
            verdict: str = entry.judgement.verdict
            if entry is self.comparison.baseline:
                verdict = BASELINE
            rows.append(Row(self.name_of(entry), verdict, entry.judgement))
        return rows

    @property
    def has_ratios(self) -> bool:
        return sum(row.judgement.ratio is not None for row in self.rows) > 1

    @property
    def agreement(self) -> str:
        """Return a sentence such as "2 groups: torch 2.3.1 and torch 2.5.1 | torch 2.9.1."."""
        groups = self.comparison.groups
        doubtful = sum(entry.judgement.verdict is Likeness.UNCLEAR for entry in self.comparison.entries)
        agreeing = sum(map(len, groups))
        if len(groups) > 1:
            names = [listed([self.name_of(entry) for entry in group]) for group in groups]
            sentence = f"{len(groups)} groups: {' | '.join(names)}."
        elif agreeing > 1:
            sentence = f"{agreeing} cells agree."
        elif len(self.comparison.entries) == 1:
            return "There is only one cell, so nothing was compared."
        else:
            return "No two cells could be told alike or apart."
        return f"{sentence} Unclear: {count(doubtful, 'cell')}." if doubtful else sentence

    @property
    def method(self) -> str:
        sentences = []
        if self._shared and len(self._names) > 1:
            sentences.append(f"Every stack: {in_words(self._shared)}.")
        if samples := max(entry.samples for entry in self.comparison.entries):
            sentences.append(f"Up to {count(samples, 'process')} on each.")
        if self.comparison.by in MEASURED_BY and self.has_ratios:
            sentences.append("In brackets: the ratio's 99% interval.")
        return " ".join(sentences)
