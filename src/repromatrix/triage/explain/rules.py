"""Finds the smallest rules that separate failing rows from passing ones. Each step is linear in the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import combinations, pairwise
from typing import NamedTuple

from repromatrix.triage.explain.evidence import Evidence, Factor, Value

MOST_CLAUSES = 3  # a longer rule says no more than the table does
_ROWS_TO_SAMPLE = 50


@dataclass(frozen=True)
class Split:
    """The rows that show one failure, and those that pass."""

    failing: tuple[int, ...]
    passing: tuple[int, ...]
    unopened: tuple[int, ...] = ()  # passes that never opened their cell's GPU

    def passes_for(self, factors: Iterable[Factor]) -> Sequence[int]:
        """Return the passes that are evidence about these factors."""
        if not self.unopened or any(factor.field.on_gpu for factor in factors):
            return self.passing
        return self.passing + self.unopened


class Shape(Enum):
    """Where a rule says that the repro fails."""

    ALL = auto()  # where every factor has a failing value
    ANY = auto()  # where at least one has
    TABLE = auto()  # in listed combinations of two factors


@dataclass(frozen=True)
class Rule:
    shape: Shape
    factors: tuple[Factor, ...]

    @property
    def axes(self) -> frozenset[str]:
        return frozenset(factor.axis for factor in self.factors)


class Clause(NamedTuple):
    """Part of a TABLE rule: any of these values of the first factor, with any of these of the second."""

    first_values: set[Value]
    second_values: set[Value]


def smallest_rules(evidence: Evidence, split: Split) -> list[Rule]:
    """Return every rule of the smallest size that fits, simplest first. If several do, the cells cannot say which."""
    if not split.passing and not split.unopened:
        return []
    for rules in _rules_by_size(evidence, split):
        if rules:
            return sorted(rules, key=lambda rule: _complexity(rule, split))
    return []


def _rules_by_size(evidence: Evidence, split: Split) -> Iterator[list[Rule]]:
    """Yield the rules of each kind, in order of preference. A kind is only searched when it is reached."""
    exact_says_more = evidence.exact != evidence.main
    yield one_axis_rules(evidence.main, split)
    if exact_says_more:
        yield one_axis_rules(evidence.exact, split)
    yield _two_axis_rules(evidence.main, split)
    if exact_says_more:
        yield _two_axis_rules(evidence.exact, split)
    yield one_axis_rules(evidence.details, split)
    yield _table_rules(evidence.main, split)
    yield _many_axis_rules(evidence.main, split)


def one_axis_rules(factors: Sequence[Factor], split: Split) -> list[Rule]:
    rules = []
    for factor in factors:
        passing = split.passes_for([factor])
        if passing and _separates(factor.each_value_in, split.failing, passing):
            rules.append(Rule(Shape.ALL, (factor,)))
    return rules


def _two_axis_rules(factors: Sequence[Factor], split: Split) -> list[Rule]:
    needing_both = []
    needing_either = []
    for pair in _separating_pairs(factors, split):
        passing = split.passes_for(pair)
        if not _rows_like(passing, split.failing, pair):
            needing_both.append(Rule(Shape.ALL, pair))
        elif not _rows_like(split.failing, passing, pair):
            needing_either.append(Rule(Shape.ANY, pair))
    return needing_both + needing_either


def _table_rules(factors: Sequence[Factor], split: Split) -> list[Rule]:
    rules = []
    for first, second in _separating_pairs(factors, split):
        size = len(clauses(first, second, split.failing))
        size_if_swapped = len(clauses(second, first, split.failing))
        if min(size, size_if_swapped) > MOST_CLAUSES:
            continue
        if size <= size_if_swapped:
            rules.append(Rule(Shape.TABLE, (first, second)))
        else:
            rules.append(Rule(Shape.TABLE, (second, first)))
    return rules


def _many_axis_rules(factors: Sequence[Factor], split: Split) -> list[Rule]:
    """Start from a rule that needs all the factors, and drop each one that it can do without."""

    def fits(chosen: Sequence[Factor]) -> bool:
        return not _rows_like(split.passes_for(chosen), split.failing, chosen)

    if not split.passing or not fits(factors):
        return []
    needed = list(factors)
    for factor in reversed(factors):
        rest = [kept for kept in needed if kept is not factor]
        if fits(rest):
            needed = rest
    if len(needed) > MOST_CLAUSES:
        return []
    return [Rule(Shape.ALL, tuple(needed))]


def clauses(first: Factor, second: Factor, rows: Sequence[int]) -> list[Clause]:
    """Return the rows' combinations. Values of `first` that occur with the same values of `second` share a clause."""
    partners: dict[Value, set[Value]] = {}
    for first_value, second_value in _value_pairs(first, second, rows):
        partners.setdefault(first_value, set()).add(second_value)

    by_partners: dict[frozenset[Value], Clause] = {}
    for first_value in first.in_order(partners):
        second_values = partners[first_value]
        clause = by_partners.setdefault(frozenset(second_values), Clause(set(), second_values))
        clause.first_values.add(first_value)
    return list(by_partners.values())


def _separating_pairs(factors: Sequence[Factor], split: Split) -> Iterator[tuple[Factor, Factor]]:
    """Yield each pair of factors of which no combination of values both fails and passes."""
    for pair in combinations(factors, 2):
        passing = split.passes_for(pair)
        if passing and _separates(partial(_value_pairs, *pair), split.failing, passing):
            yield pair


def _separates(
    values_of: Callable[[Sequence[int]], Iterable[object]],
    failing: Sequence[int],
    passing: Sequence[int],
) -> bool:
    """Whether no value occurs in both a failing row and a passing one."""
    # Most factors do not separate, and the first few rows usually show it.
    sample = set(values_of(failing[:_ROWS_TO_SAMPLE]))
    if not sample.isdisjoint(values_of(passing[:_ROWS_TO_SAMPLE])):
        return False
    return set(values_of(failing)).isdisjoint(values_of(passing))


def _value_pairs(first: Factor, second: Factor, rows: Sequence[int]) -> Iterator[tuple[Value, Value]]:
    return zip(first.each_value_in(rows), second.each_value_in(rows), strict=True)


def _rows_like(rows: Sequence[int], examples: Sequence[int], factors: Sequence[Factor]) -> Sequence[int]:
    """Return the rows that have, for every one of the factors, a value that some example has."""
    for factor in factors:
        example_values = factor.values_in(examples)
        rows = [row for row in rows if factor.values[row] in example_values]
    return rows


def _complexity(rule: Rule, split: Split) -> int:
    return sum(_turns(factor, split) for factor in rule.factors)


def _turns(factor: Factor, split: Split) -> int:
    """Return how often the outcome changes along a factor: 1 for a boundary, 2 for good-bad-good."""
    failing = factor.values_in(split.failing)
    passing = factor.values_in(split.passes_for([factor])) - failing
    if factor.is_ordered:
        fails_in_order = [value in failing for value in factor.in_order(failing | passing)]
        turns = sum(older != newer for older, newer in pairwise(fails_in_order))
    else:
        turns = min(len(failing), len(passing))
    return max(1, turns)
