"""When several rules fit: which axes changed together, and the cell that would tell them apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack import builds
from repromatrix.triage.explain.evidence import Evidence, Factor, Value
from repromatrix.triage.explain.rules import Rule, Shape, Split
from repromatrix.util.text import listed
from repromatrix.util.versions import minor_of, parts

MOST_PROPOSALS = 100  # looked through for one whose build exists


@dataclass(frozen=True)
class _Proposal:
    """A failing cell with one axis moved: the suspect's rule says that it passes, and the others that it fails."""

    row: int
    suspect: str
    value: Value
    kept_axes: Mapping[str, Value]

    @property
    def is_published(self) -> bool:
        """Whether torch has such a build, as far as is known."""
        axes = {**self.kept_axes, self.suspect: self.value}
        torch = axes.get("torch") or ""
        if not _supports_python(torch, axes.get("python") or ""):
            return False
        for toolkit in builds.TOOLKIT_NAMES:
            version = minor_of(axes.get(toolkit) or "")
            if builds.builds_of(torch, toolkit) and not builds.has_build(torch, toolkit, version):
                return False
        return True


def _supports_python(torch: str, python: str) -> bool:
    minor = ".".join(str(number) for number in parts(python)[:2])
    if not minor:
        return True
    supported = builds.pythons_for(torch)
    return not supported or minor in supported


def describe_rivals(rule: Rule, factors: Sequence[Factor]) -> str:
    """Return a clause that names those of `factors` which fit as well as the rule's own."""
    own = [axis_name(factor.axis) for factor in rule.factors]
    rivals = [axis_name(factor.axis) for factor in factors if factor not in rule.factors]
    return f"; but {listed(rivals)} changed together with {listed(own, 'or')}, so these cells cannot say which matters"


def settling_cell(rules: Sequence[Rule], split: Split, evidence: Evidence) -> str | None:
    """Return advice on the cell to run next, which would tell the rules apart."""
    proposal = _best_proposal(rules, split)
    if proposal is None:
        return None
    axes = {proposal.suspect, *proposal.kept_axes}
    if axes == {"torch", "build"} and not evidence.on_gpu[proposal.row]:
        # A CPU cell cannot ask for a build, so there is no cell to add.
        return "to tell torch from its build, run these releases on the cpu builds that `torch-index` serves"

    rival_names = [axis_name(axis) for axis in proposal.kept_axes]
    kept_settings = [setting(axis, value) for axis, value in proposal.kept_axes.items()]
    advice = (
        f"to tell {axis_name(proposal.suspect)} from {listed(rival_names, limit=4)}, "
        f"run {evidence.cells[proposal.row].id} again "
        f"with {setting(proposal.suspect, proposal.value)}, "
        f"keeping {listed(kept_settings, limit=4)}"
    )
    if not proposal.is_published:
        advice += " (no such build is published)"
    return advice


def _best_proposal(rules: Sequence[Rule], split: Split) -> _Proposal | None:
    proposals = list(islice(_proposals(rules, split), MOST_PROPOSALS))
    for proposal in proposals:
        if proposal.is_published:
            return proposal
    return proposals[0] if proposals else None


def _proposals(rules: Sequence[Rule], split: Split) -> Iterator[_Proposal]:
    for rule in rules:
        for suspect in rule.factors:
            rivals = _rival_factors(suspect, rule, rules)
            row = _row_to_move(suspect, rule, split)
            if not rivals or row is None:
                continue
            kept_axes = {rival.axis: rival.values[row] for rival in rivals}
            for value in _passing_values(suspect, row, rule, split):
                yield _Proposal(row, suspect.axis, value, kept_axes)


def _rival_factors(suspect: Factor, rule: Rule, rules: Sequence[Rule]) -> list[Factor]:
    """Return what the rules that do without the suspect have in its place."""
    rivals = []
    for rival_rule in rules:
        if suspect not in rival_rule.factors:
            rivals += [factor for factor in rival_rule.factors if factor not in rule.factors]
    return rivals


def _row_to_move(suspect: Factor, rule: Rule, split: Split) -> int | None:
    """Return a failing row that the rule expects to pass once the suspect alone has moved."""
    if rule.shape is Shape.ALL:
        return split.failing[0]

    # Only a cell that fails through the suspect alone would start to pass.
    passing = split.passes_for(rule.factors)
    harmless = {factor: factor.values_in(passing) for factor in rule.factors if factor is not suspect}
    for row in split.failing:
        if all(factor.values[row] in values for factor, values in harmless.items()):
            return row
    return None


def _passing_values(suspect: Factor, row: int, rule: Rule, split: Split) -> list[Value]:
    """Return the values to move the suspect to: the nearest first, a newer before an older, and absence last."""
    current = suspect.values[row]
    values = suspect.values_in(split.passes_for(rule.factors)) - {current}
    if rule.shape is Shape.ALL:
        values -= suspect.values_in(split.failing)

    def preference(value: Value) -> tuple[bool, int, int]:
        step = suspect.rank[value] - suspect.rank[current]
        return value is None, abs(step), -step

    return sorted(values, key=preference)
