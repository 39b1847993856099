"""Compares the time or the memory of two cells."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from repromatrix.results.samples import StoredSample
from repromatrix.triage.compare.comparison import Judgement, Likeness, unclear, weightiest
from repromatrix.triage.compare.ratios import ratio_of

MARGIN = 1.1  # a smaller factor is no difference
MIB = 2**20


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB"


@dataclass(frozen=True)
class _Quantity:
    field: str  # of `Work`
    least: float  # that can be measured, and is never divided by less
    trifle: float  # a smaller gap is no difference, whatever the ratio
    in_words: Callable[[float], str]
    where: str = ""

    def of(self, samples: Sequence[StoredSample]) -> list[float]:
        return [max(self.least, sample.work[self.field]) for sample in samples if sample.work]  # type: ignore[literal-required]


_TIME = _Quantity("seconds", 1e-6, 1e-3, _seconds)
_HOST = _Quantity("host_bytes", MIB, 8 * MIB, _mebibytes)
_GPU = _Quantity("gpu_bytes", MIB, MIB, _mebibytes, " on the GPU")


def compare_time(baseline: Sequence[StoredSample], other: Sequence[StoredSample]) -> Judgement:
    shared_runs = {sample.run for sample in baseline} & {sample.run for sample in other}
    if not shared_runs:
        return unclear("it was not timed in turn with the baseline, on one host")
    olds, news = ([sample for sample in each if sample.run == max(shared_runs)] for each in (baseline, other))
    judgement = _compare(_TIME, olds, news)
    if _have_children(news):
        return replace(judgement, detail=f"{judgement.detail}; its child processes' imports are counted")
    return judgement


def compare_memory(baseline: Sequence[StoredSample], other: Sequence[StoredSample]) -> Judgement:
    if all(max(_GPU.of(samples)) > _GPU.least for samples in (baseline, other)):
        on_gpu = _compare(_GPU, baseline, other)
        on_host = _compare(replace(_HOST, where=" on the host"), baseline, other)
        first, second = (on_gpu, on_host) if weightiest([on_gpu, on_host]) is on_gpu else (on_host, on_gpu)
        judgement = replace(first, detail=f"{first.detail}; {second.detail}")
    else:
        judgement = _compare(_HOST, baseline, other)
    if _have_children([*baseline, *other]):
        detail = f"{judgement.detail}; child processes are not counted"
        return replace(judgement, detail=detail) if judgement.verdict is Likeness.DIFFERS else unclear(detail)
    return judgement


def _have_children(samples: Sequence[StoredSample]) -> bool:
    return any(sample.work and sample.work["has_children"] for sample in samples)


def _compare(quantity: _Quantity, baseline: Sequence[StoredSample], other: Sequence[StoredSample]) -> Judgement:
    olds, news = quantity.of(baseline), quantity.of(other)
    amount = quantity.in_words(statistics.median(news)) + quantity.where
    if baseline == other:  # the baseline's own row
        return Judgement(Likeness.SAME, amount, ratio=1.0)
    ratio, interval = ratio_of(olds, news)
    if interval is None:
        return Judgement(Likeness.UNCLEAR, f"cannot tell from so few samples: {amount}, {ratio:.3g}x", ratio)

    low, high = interval
    detail = f"{amount}, {ratio:.3g}x ({low:.3g} to {high:.3g})"
    gap = abs(statistics.median(news) - statistics.median(olds))
    if low >= 1 / MARGIN and high <= MARGIN:
        return Judgement(Likeness.SAME, detail, ratio, interval)
    if (low > MARGIN or high < 1 / MARGIN) and gap >= quantity.trifle:
        return Judgement(Likeness.DIFFERS, detail, ratio, interval)
    widest_gap = statistics.median(olds) * max(abs(low - 1), abs(high - 1))
    if widest_gap < quantity.trifle:
        return Judgement(
            Likeness.CLOSE, f"{detail}, less than {quantity.in_words(quantity.trifle)} apart", ratio, interval
        )
    return Judgement(Likeness.UNCLEAR, f"cannot tell: {detail}", ratio, interval)
