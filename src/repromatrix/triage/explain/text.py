"""A rule in words. Only measured values are named, and a range says how many it holds."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from repromatrix.triage.explain.evidence import Evidence, Factor, Value
from repromatrix.triage.explain.rules import Rule, Shape, Split, clauses, one_axis_rules
from repromatrix.util.text import count, listed

_SHORTEST_RANGE = 4  # fewer versions in a row are listed one by one


class Verbs(NamedTuple):
    """What the two sides of a split do."""

    fails: str
    passes: str


FAILING = Verbs("fails", "passes")
DIFFERING = Verbs("differs", "matches the baseline")


def describe_rule(rule: Rule, split: Split, measured: Sequence[int], verbs: Verbs) -> str:
    """Say where a repro fails and where it passes. `measured` also holds the rows that fail in other ways."""
    factors = rule.factors
    failing = split.failing
    passing = split.passes_for(factors)
    if len(factors) == 1:
        return _describe_one_axis(factors[0], failing, passing, measured, verbs)
    if rule.shape is Shape.TABLE:
        return f"{verbs.fails} {_combinations(factors, failing)}; {verbs.passes} in {count(len(passing), 'other cell')}"
    if rule.shape is Shape.ALL:
        return f"{verbs.fails} {_all_of(factors, failing)}; {verbs.passes} {_any_of(factors, passing, unlike=failing)}"
    return f"{verbs.fails} {_any_of(factors, failing, unlike=passing)}; {verbs.passes} {_all_of(factors, passing)}"


def describe_no_rule(evidence: Evidence, split: Split, measured: Sequence[int], verbs: Verbs) -> str:
    """Say why no rule separates the failing rows from passing ones."""
    failures = len(split.failing)
    share = f"{verbs.fails} in {failures} of {len(measured)} cells"
    if split.passing:
        if evidence.share_a_stack(split.failing, split.passing):
            return f"{share}, and {verbs.passes} on the same observed stack: try --repeat"
        return f"{share}; no simple rule fits them"

    failing_otherwise = set(measured).difference(split.failing, split.unopened)
    if not failing_otherwise:
        cells = "the only cell" if failures == 1 else f"all {failures} cells"
        which = "that can tell" if split.unopened else "measured"
        return f"{verbs.fails} in {cells} {which}; none passes to compare with"

    against_other_failures = Split(split.failing, tuple(sorted(failing_otherwise)))
    rules = one_axis_rules(evidence.main, against_other_failures)
    if not rules:
        return f"{share}; no cell passes"
    (factor,) = rules[0].factors
    return f"{verbs.fails} {_phrase(factor, factor.values_in(split.failing))}; no cell passes"


def _describe_one_axis(
    factor: Factor, failing: Sequence[int], passing: Sequence[int], measured: Sequence[int], verbs: Verbs
) -> str:
    failing_values = factor.values_in(failing)
    fails_only_without_it = failing_values == {None}
    fails = _phrase(factor, failing_values)
    passes = _phrase(factor, factor.values_in(passing), name_the_axis=fails_only_without_it)
    text = f"{verbs.fails} {fails}; {verbs.passes} {passes}"

    sides = _untested_sides(factor, failing_values, measured)
    if sides:
        versions = "drivers" if factor.axis == "driver" else f"{factor.field.label} versions"
        text += f"; {' and '.join(sides)} {versions} untested"
    return text


def _untested_sides(factor: Factor, failing_values: Collection[Value], measured: Sequence[int]) -> list[str]:
    """Return "older" if the oldest measured version fails, and "newer" if the newest does."""
    versions = factor.in_order(factor.values_in(measured) - {None})
    if not versions or not _holds_versions(factor):
        return []
    sides = []
    if versions[0] in failing_values:
        sides.append("older")
    if versions[-1] in failing_values:
        sides.append("newer")
    return sides


def _combinations(factors: Sequence[Factor], rows: Sequence[int]) -> str:
    first, second = factors
    phrases = []
    for clause in clauses(first, second, rows):
        first_phrase = _phrase(first, clause.first_values, "or")
        second_phrase = _phrase(second, clause.second_values, "or")
        phrases.append(f"{first_phrase} together {second_phrase}")
    return ", and ".join(phrases)


def _all_of(factors: Sequence[Factor], rows: Sequence[int]) -> str:
    """Return a phrase such as "with torch 2.8.0 together with 2 GPUs"."""
    phrases = [_phrase(factor, factor.values_in(rows), "or") for factor in factors]
    return " together ".join(phrases)


def _any_of(factors: Sequence[Factor], rows: Sequence[int], unlike: Sequence[int]) -> str:
    """Return a phrase such as "with torch 2.9.1, or with 1 GPU", of the values that no row of `unlike` has."""
    phrases = []
    for factor in factors:
        values = factor.values_in(rows) - factor.values_in(unlike)
        if values:
            phrases.append(_phrase(factor, values, "or"))
    return ", or ".join(phrases)


def _phrase(factor: Factor, values: Collection[Value], conjunction: str = "and", *, name_the_axis: bool = True) -> str:
    """Return a phrase such as "with driver 535 and 550", "with 2 GPUs" or "on the CPU"."""
    absent = "0" if _is_a_count(factor) else None
    present = [value for value in factor.in_order(values) if value is not None and value != absent]
    pieces = []
    if present:
        pieces.append(f"with {_settings(factor, present, conjunction, name_the_axis=name_the_axis)}")
    if absent in values:
        pieces.append(_absence(factor))
    return f" {conjunction} ".join(pieces)


def _settings(factor: Factor, values: Sequence[str], conjunction: str, *, name_the_axis: bool) -> str:
    if factor.axis.startswith("env."):
        assignments = [factor.field.setting(value) for value in values]
        return listed(assignments, conjunction)
    if _holds_versions(factor):
        values = _as_ranges(factor, values)
    text = listed(values, conjunction)
    if name_the_axis or _is_a_count(factor):
        return factor.field.setting(text)
    return text


def _absence(factor: Factor) -> str:
    if factor.field.is_gpu_hardware:
        return "on the CPU"
    return f"with {factor.field.setting(None)}"


def _as_ranges(factor: Factor, versions: Sequence[str]) -> list[str]:
    """Return ascending versions, with each long stretch that skips none of the run's written as a range."""
    stretches: list[list[str]] = []
    previous_rank = None
    for version in versions:
        rank = factor.rank[version]
        if previous_rank != rank - 1:
            stretches.append([])
        stretches[-1].append(version)
        previous_rank = rank

    items = []
    for stretch in stretches:
        if len(stretch) < _SHORTEST_RANGE:
            items += stretch
        else:
            items.append(f"{stretch[0]} to {stretch[-1]} ({len(stretch)} measured)")
    return items


def _is_a_count(factor: Factor) -> bool:
    return factor.axis == "gpus"


def _holds_versions(factor: Factor) -> bool:
    return factor.is_ordered and not _is_a_count(factor)
