"""Explains one distinct failure: its rule, the rules that fit as well, and its workarounds."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from repromatrix.matrix.words import axis_name
from repromatrix.triage.explain.confounders import describe_rivals, settling_cell
from repromatrix.triage.explain.echoes import without_echoes
from repromatrix.triage.explain.evidence import Evidence, Factor
from repromatrix.triage.explain.rules import Rule, Split, one_axis_rules, smallest_rules
from repromatrix.triage.explain.text import FAILING, Verbs, describe_no_rule, describe_rule
from repromatrix.triage.explain.workarounds import Neighbours, Workaround
from repromatrix.util.text import listed

MOST_WORKAROUNDS = 5  # for one failure: each costs a pass over the cells

_NO_NEWS = ("interpreter", "packages.torch")  # the first is a path, and the second repeats the axis `torch`
_PARTS_OF_A_GPU_BUILD = ("packages.nvidia-", "packages.cuda-", "packages.triton", "torch_archs")


@dataclass(frozen=True)
class Fit:
    text: str
    axes: Sequence[str] = ()
    workarounds: Sequence[Workaround] = ()
    next_cell: str | None = None


def fit_failure(
    evidence: Evidence,
    split: Split,
    measured: Sequence[int],
    wanted_cells: Collection[str] | None,
    verbs: Verbs = FAILING,
) -> Fit:
    """Explain `split.failing`. `measured` also holds the rows that fail in other ways."""
    rules = without_echoes(smallest_rules(evidence, split), split, evidence)
    if rules:
        text = describe_rule(rules[0], split, measured, verbs)
        passing = split.passes_for(rules[0].factors)
    else:
        text = describe_no_rule(evidence, split, measured, verbs)
        passing = split.passes_for(evidence.main)
    if not passing:
        return Fit(text)

    factors = _factors_of(rules)
    next_cell = None
    if len(rules) > 1:
        text += describe_rivals(rules[0], factors)
        next_cell = settling_cell(rules, split, evidence)
    if rules:
        text += _other_differences(evidence, split, factors)

    failing = split.failing
    if wanted_cells is not None:
        failing = tuple(row for row in failing if evidence.cells[row].id in wanted_cells)
    neighbours = Neighbours(evidence, passing, factors)
    workarounds = neighbours.workarounds(failing[:MOST_WORKAROUNDS])
    return Fit(text, [factor.axis for factor in factors], workarounds, next_cell)


def _factors_of(rules: Sequence[Rule]) -> list[Factor]:
    factors: list[Factor] = []
    for rule in rules:
        factors += rule.factors
    return list(dict.fromkeys(factors))


def _other_differences(evidence: Evidence, split: Split, named: Sequence[Factor]) -> str:
    """Return a clause naming what else separates the cells, if they differ in environments that someone else built.

    In those, the other packages do not follow from the axes.
    """
    rows = [*split.failing, *split.passing, *split.unopened]
    environments_differ = any(len(factor.values_in(rows)) > 1 for factor in evidence.places)
    if not environments_differ:
        return ""

    unnamed = [factor for factor in evidence.details if factor not in named and factor.axis not in _NO_NEWS]
    if evidence.any_on_cpu(split.failing):
        unnamed = [factor for factor in unnamed if not _serves_only_gpus(factor)]
    names = [axis_name(rule.factors[0].axis) for rule in one_axis_rules(unnamed, split)]
    if not names:
        return ""
    return f"; these environments also differ in {listed(names, limit=4)}"


def _serves_only_gpus(factor: Factor) -> bool:
    return factor.field.on_gpu or factor.axis.startswith(_PARTS_OF_A_GPU_BUILD)
