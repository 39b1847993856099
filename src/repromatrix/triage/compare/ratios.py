"""The ratio of two sets of measurements, and an interval that holds it. No distribution is assumed."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

CONFIDENCE = 0.99


class Ratio(NamedTuple):
    middle: float
    interval: tuple[float, float] | None  # None if the samples are too few


def ratio_of(baseline: Sequence[float], other: Sequence[float]) -> Ratio:
    """Hodges and Lehmann's estimate, with the interval that the Mann-Whitney test gives."""
    ratios = sorted(new / old for old in baseline for new in other)
    middle = math.exp(statistics.median(map(math.log, ratios)))
    left_out = _ranks_in_each_tail(len(baseline), len(other))
    if not left_out:
        return Ratio(middle, None)
    return Ratio(middle, (ratios[left_out - 1], ratios[-left_out]))


@cache
def _ranks_in_each_tail(one_size: int, other_size: int) -> int:
    """Return how many of the lowest values of Mann-Whitney's U are together rarer than a tail may be."""
    # The frequencies of U are the coefficients of a Gaussian binomial coefficient.
    frequencies = [1] + [0] * (one_size * other_size)
    for step in range(1, one_size + 1):
        for u in range(len(frequencies) - 1, other_size + step - 1, -1):
            frequencies[u] -= frequencies[u - other_size - step]
        for u in range(step, len(frequencies)):
            frequencies[u] += frequencies[u - step]
    orders = sum(frequencies)
    return sum(cumulative / orders <= (1 - CONFIDENCE) / 2 for cumulative in accumulate(frequencies))
