"""What one repro gave on one cell, and how it compares with what it gave on another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from repromatrix.incell.wire import MEASURED_BY, By, Outcome
from repromatrix.results.records import CellRecord, Result, Run, Status
from repromatrix.results.samples import StoredSample, read_samples
from repromatrix.stack.observed import fields
from repromatrix.triage.compare.amounts import compare_memory, compare_time
from repromatrix.triage.compare.comparison import Judgement, Likeness, unclear
from repromatrix.triage.compare.output import Output, compare_output
from repromatrix.triage.compare.printed import read_output
from repromatrix.util.text import plain

if TYPE_CHECKING:
    from repromatrix.triage.compare.values import Values

MESSAGE_WIDTH = 160
ONLY_ONCE = "measured only once, so it may also vary on one stack"


@dataclass(frozen=True)
class Side:
    run: Run
    cell: CellRecord
    result: Result | None
    by: By

    @cached_property
    def samples(self) -> Sequence[StoredSample]:
        if self.result is None or self.result.outcome is not Outcome.PASS:
            return []
        samples = read_samples(self.run, self.result)
        if self.by is By.OUTPUT:
            return [sample for sample in samples if sample.output is not None]
        if self.by in MEASURED_BY:
            return [sample for sample in samples if sample.work]
        return samples

    @cached_property
    def output(self) -> Output:
        stack = fields(self.cell.observed)
        texts = [sample.output or "" for sample in self.samples]
        printed = {text: read_output(text, stack) for text in set(texts)}
        return Output([printed[text] for text in texts], stack)

    @cached_property
    def values(self) -> Values:
        from repromatrix.triage.compare.values import Values  # it imports numpy

        return Values(self.samples)

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be compared with anything."""
        result = self.result
        if self.cell.status is not Status.RAN:
            return plain(f"{self.cell.status.replace('-', ' ')}: {self.cell.reason}", MESSAGE_WIDTH)
        if result is None:
            return "it has no result"
        if result.outcome is not Outcome.PASS:
            return plain(f"it did not pass ({result.outcome}: {result.message})", MESSAGE_WIDTH)
        if self.by is By.VALUES:
            return None
        if not self.samples:
            return f"this run did not measure its {self.by}"
        if self.by is By.OUTPUT and len(self.samples) == 1:
            return ONLY_ONCE
        return None

    def against(self, baseline: Side) -> Judgement:
        if self.obstacle:
            return unclear(self.obstacle)
        if baseline.obstacle:
            return unclear("the baseline has nothing to compare with")
        assert self.result and baseline.result
        if self.result.source != baseline.result.source:
            return unclear("the repro was edited between the two")
        if self.by is By.OUTPUT:
            return compare_output(baseline.output, self.output)
        if self.by is By.TIME:
            return compare_time(baseline.samples, self.samples)
        if self.by is By.MEMORY:
            return compare_memory(baseline.samples, self.samples)
        return self.values_against(baseline)

    def values_against(self, baseline: Side, names: Sequence[str] | None = None) -> Judgement:
        from repromatrix.triage.compare.values import compare_values

        judgement = compare_values(baseline.values, self.values, names)
        if judgement.verdict is Likeness.DIFFERS and len(self.samples) <= 1 and len(baseline.samples) <= 1:
            return replace(judgement, detail=f"{judgement.detail} ({ONLY_ONCE})")
        return judgement
