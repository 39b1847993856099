"""fp8 delayed scaling in plain Python: the reference for Transformer Engine and for torch's own float8."""

import math
from ctypes import c_float
from typing import NamedTuple

FLOAT32_MAX = (2 - 2**-23) * 2**127


class Format(NamedTuple):
    largest: float
    mantissa_bits: int
    lowest_exponent: int


FORMATS = {"e4m3": Format(448.0, 3, -6), "e5m2": Format(57344.0, 2, -14)}


def float32(value):
    return c_float(value).value


def update(history, scale, fp8, algorithm, margin=0):
    """One tensor's next (history, scale). `history[0]` is the newest amax, and the rest run from old to new."""
    newest = history[0]
    if newest == 0:  # the tensor was not used in this step
        return list(history), scale
    amax = newest if algorithm == "most_recent" else max((a for a in history if not math.isnan(a)), default=0)
    if 0 < amax < math.inf:
        scale = min(float32(FORMATS[fp8].largest / 2**margin / amax), FLOAT32_MAX)
    return [0.0, *[*history[1:], newest][1:]], scale


def quantize(value, scale, fp8):
    """The fp8 number nearest to value * scale: ties go to the even one, and large values saturate."""
    largest, mantissa_bits, lowest_exponent = FORMATS[fp8]
    scaled = max(-largest, min(largest, float32(value * scale)))
    spacing = 2.0 ** (max(math.frexp(scaled)[1] - 1, lowest_exponent) - mantissa_bits)
    return round(scaled / spacing) * spacing


def assert_state(history, scale, expected, what):
    expected_history, expected_scale = expected
    same = len(history) == len(expected_history) and all(
        a == b or (math.isnan(a) and math.isnan(b)) for a, b in zip(history, expected_history)
    )
    assert same, f"wrong amax history for {what}: {history}, expected {expected_history}"
    close = math.isclose(scale, expected_scale, rel_tol=1e-6)
    assert close, f"wrong scale for {what}: {scale}, expected {expected_scale}"
