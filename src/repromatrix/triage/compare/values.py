"""Compares what two cells gave to `record_property`, by torch.testing's rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy

from repromatrix.results.samples import StoredSample
from repromatrix.results.samples.arrays import Array, read_values
from repromatrix.triage.compare.comparison import Judgement, Likeness, unclear, weightiest
from repromatrix.util.text import count, plain

NOTHING = "it records no number, array or tensor with record_property"
MOST_NAMED = 3
# Relative and absolute. Any other dtype must be equal.
TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-3, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}


class _Value(NamedTuple):
    array: Array
    dtype: str


class Values:
    """What one test recorded on one cell, in each of its repeats."""

    def __init__(self, samples: Sequence[StoredSample]) -> None:
        self._samples = samples
        self.names = list(dict.fromkeys(name for sample in samples for name in [*sample.dtypes, *sample.not_stored]))

    @cached_property
    def _arrays(self) -> list[dict[str, Array]]:
        return [read_values(sample) for sample in self._samples]

    def repeats_of(self, name: str) -> list[_Value]:
        both = zip(self._samples, self._arrays, strict=True)
        return [_Value(arrays[name], sample.dtypes[name]) for sample, arrays in both if name in arrays]

    def doubt_about(self, name: str) -> str | None:
        for sample in self._samples:
            if name in sample.not_stored:
                return f"not stored, since {sample.not_stored[name]}"
        repeats = self.repeats_of(name)
        if 0 < len(repeats) < len(self._samples):
            return "only some repeats record it"
        if any(not _compare_one(repeats[0], repeat).agrees for repeat in repeats[1:]):
            return "it varies between repeats"
        return None


def compare_values(baseline: Values, other: Values, names: Sequence[str] | None = None) -> Judgement:
    names = list(dict.fromkeys([*baseline.names, *other.names])) if names is None else names
    if not names:
        return unclear(NOTHING)
    judgements = {name: _compare_named(baseline, other, name) for name in names}
    verdict = weightiest(judgements.values()).verdict
    if verdict is Likeness.SAME:
        return Judgement(verdict)
    details = [f"{plain(name)}: {each.detail}" for name, each in judgements.items() if each.verdict is verdict]
    shown = details[:MOST_NAMED]
    if len(details) > MOST_NAMED:
        shown.append(f"and {count(len(details) - MOST_NAMED, 'other value')}")
    return Judgement(verdict, "; ".join(shown))


def _compare_named(baseline: Values, other: Values, name: str) -> Judgement:
    olds, news = baseline.repeats_of(name), other.repeats_of(name)
    if doubt := other.doubt_about(name) or baseline.doubt_about(name):
        old_forms, new_forms = ({_form_of(repeat) for repeat in repeats} for repeats in (olds, news))
        has_steady_other_form = len(old_forms) == len(new_forms) == 1 and old_forms != new_forms
        return _compare_one(olds[0], news[0]) if has_steady_other_form else unclear(doubt)
    if not olds or not news:
        return Judgement(Likeness.DIFFERS, "newly recorded" if news else "no longer recorded")
    judgements = [_compare_one(old, new) for old, new in product(_distinct(olds), _distinct(news))]
    worst = weightiest(judgements)
    if worst.verdict is Likeness.DIFFERS and any(judgement.agrees for judgement in judgements):
        return replace(worst, verdict=Likeness.UNCLEAR, detail=f"beyond tolerance in some repeats only, {worst.detail}")
    return worst


def _form_of(value: _Value) -> tuple[object, ...]:
    """Return what holds still even where the numbers vary."""
    return value.dtype, value.array.shape, numpy.isnan(value.array).any(), numpy.isinf(value.array).any()


def _distinct(repeats: Sequence[_Value]) -> list[_Value]:
    return list({repeat.array.tobytes(): repeat for repeat in repeats}.values())


def _compare_one(old: _Value, new: _Value) -> Judgement:
    changes = []
    if old.array.shape != new.array.shape:
        changes.append(f"shape {old.array.shape} -> {new.array.shape}")
    if old.dtype != new.dtype:
        changes.append(f"dtype {old.dtype} -> {new.dtype}")
    if changes:
        return Judgement(Likeness.DIFFERS, ", ".join(changes))
    if numpy.array_equal(old.array, new.array, equal_nan=True):
        return Judgement(Likeness.SAME)

    wide = numpy.result_type(old.array.dtype, numpy.float64)
    expected, actual = old.array.astype(wide).ravel(), new.array.astype(wide).ravel()
    if old.dtype in TOLERANCES:
        relative, absolute = TOLERANCES[old.dtype]
        with numpy.errstate(all="ignore"):
            beyond = ~numpy.isclose(actual, expected, rtol=relative, atol=absolute, equal_nan=True)
    else:
        are_both_nan = numpy.isnan(expected) & numpy.isnan(actual)
        beyond = (old.array != new.array).ravel() & ~are_both_nan
    facts = [*_special_values(expected, actual), *_errors(expected, actual)]
    if not beyond.any():
        return Judgement(Likeness.CLOSE, ", ".join(facts))
    if expected.size == 1:
        return Judgement(Likeness.DIFFERS, ", ".join([f"{old.array.item():.9g} -> {new.array.item():.9g}", *facts]))
    how = f"beyond {old.dtype}'s tolerance" if old.dtype in TOLERANCES else "unequal"
    share = f"{beyond.sum():,} of {expected.size:,} {how}"
    return Judgement(Likeness.DIFFERS, ", ".join([share, *facts]))


def _special_values(expected: Array, actual: Array) -> list[str]:
    facts = []
    for noun, where in (("NaNs", numpy.isnan), ("infinities", numpy.isinf)):
        before, after = where(expected), where(actual)
        if (before != after).any():
            moved = ", in other places" if before.sum() == after.sum() else ""
            facts.append(f"{noun} {before.sum():,} -> {after.sum():,}{moved}")
    return facts


def _errors(expected: Array, actual: Array) -> list[str]:
    unequal = numpy.isfinite(expected) & numpy.isfinite(actual) & (expected != actual)
    if not unequal.any():
        return []
    with numpy.errstate(all="ignore"):
        absolute = abs(actual[unequal] - expected[unequal])
        relative = absolute / abs(expected[unequal])
    return [f"largest absolute error {absolute.max():.3g}", f"largest relative error {relative.max():.3g}"]
