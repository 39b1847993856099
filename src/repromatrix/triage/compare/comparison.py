"""What `compare` finds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repromatrix.incell.wire import By, TextEnum
from repromatrix.results.records import CellRecord


class Likeness(TextEnum):
    """How a cell compares with another. The later outweighs the earlier."""

    SAME = "same"
    CLOSE = "close"
    UNCLEAR = "unclear"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Judgement:
    verdict: Likeness
    detail: str = ""
    ratio: float | None = None  # of time or memory, over the other cell's
    interval: tuple[float, float] | None = None  # that holds the true ratio
    lines: Sequence[str] = ()  # what differs: "- " starts one of the other cell's, and "+ " one of this cell's

    @property
    def agrees(self) -> bool:
        return self.verdict in (Likeness.SAME, Likeness.CLOSE)


def unclear(reason: str) -> Judgement:
    return Judgement(Likeness.UNCLEAR, reason)


def weightiest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda judgement: list(Likeness).index(judgement.verdict))


@dataclass(frozen=True)
class Entry:
    """One cell, against the baseline."""

    cell: CellRecord
    judgement: Judgement
    samples: int  # none if the repro did not pass there

    def as_json(self) -> dict[str, object]:
        judgement = self.judgement
        return {
            "cell": self.cell.id,
            "declared": self.cell.declared,
            "verdict": judgement.verdict,
            "ratio": judgement.ratio,
            "detail": "\n".join([judgement.detail, *judgement.lines]),
        }


@dataclass(frozen=True)
class Comparison:
    """One repro, on every cell."""

    repro: str
    by: By
    entries: Sequence[Entry]  # in the matrix's order
    baseline: Entry
    groups: Sequence[Sequence[Entry]]  # of cells that agree with the group's first. An unclear cell is in none.
    started: str  # when its run did

    @property
    def others(self) -> list[Entry]:
        return [entry for entry in self.entries if entry is not self.baseline]

    @property
    def differs(self) -> bool:
        return any(entry.judgement.verdict is Likeness.DIFFERS for entry in self.others)

    @property
    def compared_something(self) -> bool:
        judgements = [entry.judgement for entry in self.others]
        return any(each.verdict is not Likeness.UNCLEAR or each.interval is not None for each in judgements)

    def as_json(self) -> dict[str, object]:
        return {"repro": self.repro, "cells": [entry.as_json() for entry in self.entries]}
