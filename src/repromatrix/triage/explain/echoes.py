"""Drops the rules that only restate another, so that they are not offered as rival causes."""

from __future__ import annotations

from collections.abc import Sequence

from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.triage.explain.evidence import Evidence, Factor
from repromatrix.triage.explain.rules import Rule, Split


def without_echoes(rules: Sequence[Rule], split: Split, evidence: Evidence) -> list[Rule]:
    axes_of_rules = {rule.axes for rule in rules}

    def also_fits(rule: Rule, factor: Factor, substitute: str) -> bool:
        """Whether there is a rule that has the axis `substitute` in place of this factor."""
        other_axes = rule.axes - {factor.axis}
        return other_axes | {substitute} in axes_of_rules

    def is_echo(rule: Rule, factor: Factor) -> bool:
        # A build's tag repeats its CUDA or ROCm version.
        if factor.axis == "build" and any(also_fits(rule, factor, toolkit) for toolkit in TOOLKITS):
            return True
        # Each release's default wheel is for another CUDA, which cannot be why it fails on the CPU.
        if factor.axis == "build" and also_fits(rule, factor, "torch"):
            return evidence.any_on_cpu(split.failing) and _holds_only_gpu_builds(factor)
        # An interpreter's path says less than anything that was observed in it.
        if factor.axis == "interpreter":
            return len(rules) > 1
        # A CPU cell lacks every GPU axis at once, and the GPU count is the one that says so.
        if factor.field.on_gpu and factor.axis != "gpus":
            return also_fits(rule, factor, "gpus") and _only_tells_gpu_from_cpu(factor, split, evidence)
        return False

    kept = []
    for rule in rules:
        if not any(is_echo(rule, factor) for factor in rule.factors):
            kept.append(rule)
    return kept


def _holds_only_gpu_builds(build: Factor) -> bool:
    return all(tag is None or tag.startswith(("cu", "rocm")) for tag in build.values)


def _only_tells_gpu_from_cpu(factor: Factor, split: Split, evidence: Evidence) -> bool:
    """Whether the factor separates only by being absent, and is absent on just the CPU cells."""
    failing = factor.values_in(split.failing)
    only_passing = factor.values_in(split.passes_for([factor])) - failing
    if failing != {None} and only_passing != {None}:
        return False
    for row in [*split.failing, *split.passing]:
        is_present = factor.values[row] is not None
        if is_present != evidence.on_gpu[row]:
            return False
    return True
