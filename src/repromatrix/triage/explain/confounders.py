"""When several rules fit: which axes changed together, and the cell that would tell them apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack import builds
from repromatrix.triage.explain.evidence import Column, Evidence
from repromatrix.triage.explain.rules import Rule, Split
from repromatrix.util.text import listed
from repromatrix.util.versions import minor_of, parts

MOST_PROPOSALS = 100  # looked through for one whose build exists


@dataclass(frozen=True)
class _Proposal:
    """A failing cell with one axis moved: the suspect's rule says that it passes, and the others that it fails."""

    row: int
    suspect: str
    value: str | None
    held: Mapping[str, str | None]

    @property
    def is_published(self) -> bool:
        axes = {**self.held, self.suspect: self.value}
        torch, python = axes.get("torch") or "", ".".join(map(str, parts(axes.get("python") or "")[:2]))
        if python and python not in (builds.pythons_for(torch) or [python]):
            return False
        known = [vendor for vendor in builds.VENDOR_NAMES if builds.builds_of(torch, vendor)]
        return all(builds.has_build(torch, vendor, minor_of(axes.get(vendor) or "")) for vendor in known)


def rivals_text(rules: Sequence[Rule], columns: Sequence[Column]) -> str:
    own = [axis_name(column.axis) for column in rules[0].columns]
    others = listed([axis_name(column.axis) for column in columns if column not in rules[0].columns])
    return f"; but {others} changed together with {listed(own, 'or')}, so these cells cannot say which matters"


def settling_cell(rules: Sequence[Rule], split: Split, evidence: Evidence) -> str | None:
    proposals = list(islice((one for rule in rules for one in _proposals(rule, rules, split)), MOST_PROPOSALS))
    if not proposals:
        return None
    best = next((one for one in proposals if one.is_published), proposals[0])
    if {best.suspect, *best.held} == {"torch", "build"} and not evidence.on_gpu[best.row]:
        # A CPU cell cannot ask for a build, so there is no cell to add.
        return "to tell torch from its build, run these releases on the cpu builds that `torch-index` serves"
    names = listed([axis_name(axis) for axis in best.held], limit=4)
    held = listed([setting(axis, value) for axis, value in best.held.items()], limit=4)
    return (
        f"to tell {axis_name(best.suspect)} from {names}, run {evidence.cells[best.row].id} again "
        f"with {setting(best.suspect, best.value)}, keeping {held}"
        + ("" if best.is_published else " (no such build is published)")
    )


def _proposals(rule: Rule, rules: Sequence[Rule], split: Split) -> Iterator[_Proposal]:
    passing = split.passes_for(*rule.columns)
    for suspect in rule.columns:
        rivals = [other for other in rules if suspect not in other.columns]
        held = [column for other in rivals for column in other.columns if column not in rule.columns]
        safe = suspect.at(passing) - (suspect.at(split.failing) if rule.shape == "all" else set())
        # Under "any", only a cell that fails through the suspect alone would start to pass.
        rest = [(other, other.at(passing)) for other in rule.columns if other is not suspect and rule.shape != "all"]
        row = next((row for row in split.failing if all(other.values[row] in fine for other, fine in rest)), None)
        if held and row is not None:
            here = suspect.rank[suspect.values[row]]
            steps = {value: suspect.rank[value] - here for value in safe - {suspect.values[row]}}
            for value in sorted(steps, key=lambda value: (value is None, abs(steps[value]), -steps[value])):
                yield _Proposal(row, suspect.axis, value, {column.axis: column.values[row] for column in held})
