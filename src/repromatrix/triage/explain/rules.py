"""Finds the smallest rules that separate failing rows from passing ones. Each step is linear in the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from typing import Literal

from repromatrix.triage.explain.evidence import ON_THE_GPU, Column, Evidence

MOST_CLAUSES = 3  # a longer rule is only the table, read aloud


@dataclass(frozen=True)
class Split:
    failing: Sequence[int]
    passing: Sequence[int]
    unopened: Sequence[int] = ()  # passes that never opened their cell's GPU

    def passes_for(self, *columns: Column) -> Sequence[int]:
        """The passes that are evidence about these axes."""
        if not self.unopened or any(column.axis in ON_THE_GPU for column in columns):
            return self.passing
        return [*self.passing, *self.unopened]


@dataclass(frozen=True)
class Rule:
    """It fails where `all` of the axes have a failing value, where `any` has, or in the combinations of a `table`."""

    shape: Literal["all", "any", "table"]
    columns: tuple[Column, ...]


def smallest_rules(evidence: Evidence, split: Split) -> list[Rule]:
    """Every rule of the smallest size that fits, simplest first. Several mean that the cells cannot tell them apart."""
    if not split.passing and not split.unopened:
        return []
    for attempt, columns in _attempts(evidence):
        if rules := attempt(columns, split):
            return sorted(rules, key=lambda rule: sum(_turns(column, split) for column in rule.columns))
    return []


def _attempts(evidence: Evidence) -> Iterator[tuple[Callable[[Sequence[Column], Split], list[Rule]], list[Column]]]:
    for attempt in (one_axis, _two_axes):
        yield attempt, evidence.main
        yield attempt, [] if evidence.exact == evidence.main else evidence.exact
    yield one_axis, evidence.details
    yield _tables, evidence.main
    yield _many_axes, evidence.main


def one_axis(columns: Sequence[Column], split: Split) -> list[Rule]:
    return [
        Rule("all", (column,))
        for column in columns
        if (passes := split.passes_for(column))
        and _apart(partial(map, column.values.__getitem__), split.failing, passes)
    ]


def clauses(first: Column, second: Column, rows: Sequence[int]) -> list[tuple[set[str | None], set[str | None]]]:
    """The rows' combinations, with the values of `first` joined where they met the same values of `second`."""
    met: dict[str | None, set[str | None]] = {}
    for one, other in _combinations(first, second, rows):
        met.setdefault(one, set()).add(other)
    joined: dict[frozenset[str | None], set[str | None]] = {}
    for one in sorted(met, key=first.rank.__getitem__):
        joined.setdefault(frozenset(met[one]), set()).add(one)
    return [(ones, set(others)) for others, ones in joined.items()]


def _two_axes(columns: Sequence[Column], split: Split) -> list[Rule]:
    rules = []
    for pair in _separating_pairs(columns, split):
        passes = split.passes_for(*pair)
        if not _within(pair, split.failing, passes):
            rules.append(Rule("all", pair))
        elif not _within(pair, passes, split.failing):
            rules.append(Rule("any", pair))
    return sorted(rules, key=lambda rule: rule.shape)


def _tables(columns: Sequence[Column], split: Split) -> list[Rule]:
    rules = []
    for pair in _separating_pairs(columns, split):
        shorter = min(pair, pair[::-1], key=lambda turned: len(clauses(turned[0], turned[1], split.failing)))
        if len(clauses(*shorter, split.failing)) <= MOST_CLAUSES:
            rules.append(Rule("table", shorter))
    return rules


def _many_axes(columns: Sequence[Column], split: Split) -> list[Rule]:
    needed = list(columns)
    if not split.passing or _within(needed, split.failing, split.passes_for(*needed)):
        return []
    for column in reversed(columns):
        rest = [other for other in needed if other is not column]
        if not _within(rest, split.failing, split.passes_for(*rest)):
            needed = rest
    return [Rule("all", tuple(needed))] if len(needed) <= MOST_CLAUSES else []


def _separating_pairs(columns: Sequence[Column], split: Split) -> Iterator[tuple[Column, Column]]:
    for pair in combinations(columns, 2):
        passes = split.passes_for(*pair)
        if passes and _apart(partial(_combinations, *pair), split.failing, passes):
            yield pair


def _apart(values: Callable[[Sequence[int]], Iterable[object]], failing: Sequence[int], passing: Sequence[int]) -> bool:
    """Most axes do not separate, and the first few rows usually show it."""
    return all(set(values(failing[:most])).isdisjoint(values(passing[:most])) for most in (50, None))


def _combinations(first: Column, second: Column, rows: Sequence[int]) -> Iterator[tuple[str | None, str | None]]:
    return zip(map(first.values.__getitem__, rows), map(second.values.__getitem__, rows), strict=True)


def _within(columns: Sequence[Column], outline: Sequence[int], rows: Sequence[int]) -> Sequence[int]:
    """The rows that have, on every one of these axes, a value that some row of `outline` has."""
    for column in columns:
        values = column.at(outline)
        rows = [row for row in rows if column.values[row] in values]
    return rows


def _turns(column: Column, split: Split) -> int:
    """How often the verdict changes along an axis: 1 for a boundary, 2 for good-bad-good."""
    failing = column.at(split.failing)
    passing = column.at(split.passes_for(column)) - failing
    if not column.ordered:
        return max(1, min(len(failing), len(passing)))
    in_order = sorted(failing | passing, key=column.rank.__getitem__)
    return max(1, sum((one in failing) != (other in failing) for one, other in pairwise(in_order)))
