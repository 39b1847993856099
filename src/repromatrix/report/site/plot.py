"""Where the marks of a comparison's plot go: a ratio for each stack, on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from repromatrix.report.comparisons import Row
from repromatrix.triage.compare.amounts import MARGIN

_ROOM = 1.15  # beyond the outermost mark, as a factor
_MOST_TICKS = 5


class Point(NamedTuple):
    """In percent of the plot's width."""

    middle: float
    low: float
    high: float


class Plot:
    def __init__(self, rows: Sequence[Row]) -> None:
        ratios = [1 / MARGIN, MARGIN]
        for row in rows:
            if row.judgement.ratio is not None:
                ratios += [row.judgement.ratio, *(row.judgement.interval or ())]
        self._least = min(ratios) / _ROOM
        self._most = max(ratios) * _ROOM

    def place(self, ratio: float) -> float:
        return round(100 * math.log(ratio / self._least) / math.log(self._most / self._least), 2)

    def point(self, row: Row) -> Point | None:
        ratio = row.judgement.ratio
        if ratio is None:
            return None
        low, high = row.judgement.interval or (ratio, ratio)
        return Point(self.place(ratio), self.place(low), self.place(high))

    @property
    def band(self) -> Point:
        """Within it, two cells are the same."""
        return Point(self.place(1), self.place(1 / MARGIN), self.place(MARGIN))

    @property
    def ticks(self) -> list[float]:
        for base in (1.25, 2, 4, 10, 100, 10_000):
            powers = range(math.ceil(math.log(self._least, base)), math.floor(math.log(self._most, base)) + 1)
            if len(powers) <= _MOST_TICKS:
                break
        return [base**power for power in powers]
