"""Which of a file's cases get a row of the index. A large suite's index spells out only what fails or differs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from repromatrix.report.grouping import group
from repromatrix.report.marks import SEVERITY, Mark, State
from repromatrix.report.rows import fails_or_differs
from repromatrix.triage.explain import Explanation

MOST_ALIKE = 5  # of the cases that fail or differ in one way, this many get a row each


@dataclass(frozen=True)
class Case:
    repro: str
    page: str
    explanation: Explanation | None

    @property
    def name(self) -> str:
        """The repro's id without its file."""
        return self.repro.partition("::")[2] or self.repro


class Pattern(NamedTuple):
    """What a case's row shows on each stack."""

    marks: tuple[Mark, ...]
    changed: tuple[bool, ...]

    @property
    def is_notable(self) -> bool:
        return fails_or_differs(self.marks) or any(self.changed)

    @property
    def urgency(self) -> tuple[bool, int, bool]:
        """A sort key. Of two that are equally bad, one that differs among the stacks says more."""
        if not self.is_notable:
            return False, 0, False
        states = {mark.state for mark in self.marks}
        return True, max(SEVERITY[state] for state in states), len(states) > 1

    @property
    def fails_the_run(self) -> bool:
        return any(mark.state in (State.NEW, State.ERROR) for mark in self.marks)


class Alike(NamedTuple):
    """Cases that share a row, since each would have the same."""

    cases: list[Case]
    pattern: Pattern


def shorten(patterns: Mapping[str, Pattern], cases: list[Case]) -> tuple[list[Case], list[Alike]]:
    """Return the cases that keep a row each, and the others in groups. `patterns` is by repro."""
    by_pattern = group(cases, lambda case: patterns[case.repro])
    listed = []
    groups = []
    for pattern in sorted(by_pattern, key=lambda pattern: pattern.urgency, reverse=True):
        alike = by_pattern[pattern]
        rows = MOST_ALIKE if pattern.is_notable else 0
        if len(alike) <= rows + 1:
            listed += alike
        else:
            listed += alike[:rows]
            groups.append(Alike(alike[rows:], pattern))
    return listed, groups
