"""fp8 delayed scaling in plain Python: the reference for Transformer Engine and for torch's own float8."""

import math
from ctypes import c_float
from typing import NamedTuple

FLOAT32_MAX = (2 - 2**-23) * 2**127


class Format(NamedTuple):
    largest: float
    mantissa_bits: int
    lowest_exponent: int


FORMATS = {
    "e4m3": Format(largest=448.0, mantissa_bits=3, lowest_exponent=-6),
    "e5m2": Format(largest=57344.0, mantissa_bits=2, lowest_exponent=-14),
}


def float32(value):
    return c_float(value).value


def update(history, scale, fp8, algorithm, margin=0):
    """Return one tensor's next (history, scale). `history[0]` is the newest amax, and the rest run from old to new."""
    newest, *earlier = history
    if newest == 0:  # the tensor was not used in this step
        return list(history), scale

    if algorithm == "most_recent":
        amax = newest
    else:
        numbers = [value for value in history if not math.isnan(value)]
        amax = max(numbers, default=0)

    if 0 < amax < math.inf:
        target = FORMATS[fp8].largest / 2**margin
        scale = min(float32(target / amax), FLOAT32_MAX)

    next_history = [*earlier, newest]
    next_history[0] = 0.0  # the oldest amax makes room for the next step's
    return next_history, scale


def quantize(value, scale, fp8):
    """Return the fp8 number nearest to value * scale. Ties go to the even one, and large values saturate."""
    largest, mantissa_bits, lowest_exponent = FORMATS[fp8]
    scaled = float32(value * scale)
    clamped = max(-largest, min(largest, scaled))

    _, exponent = math.frexp(clamped)
    exponent -= 1  # frexp's mantissa lies in [0.5, 1), and fp8's in [1, 2)
    spacing = 2.0 ** (max(exponent, lowest_exponent) - mantissa_bits)
    return round(clamped / spacing) * spacing


def same_number(a, b):
    return a == b or (math.isnan(a) and math.isnan(b))


def same_history(history, expected):
    if len(history) != len(expected):
        return False
    return all(map(same_number, history, expected))


def assert_state(history, scale, expected, what):
    expected_history, expected_scale = expected
    same = same_history(history, expected_history)
    assert same, f"wrong amax history for {what}: {history}, expected {expected_history}"
    close = math.isclose(scale, expected_scale, rel_tol=1e-6)
    assert close, f"wrong scale for {what}: {scale}, expected {expected_scale}"
