"""repro/_fp8.py, the reference that the fp8 repros compare against."""

import itertools
import math
import runpy
import struct
from types import SimpleNamespace

import pytest
from support.paths import REPOSITORY

fp8 = SimpleNamespace(**runpy.run_path(str(REPOSITORY / "repro/_fp8.py")))

(LARGEST_FLOAT32,) = struct.unpack("<f", b"\xff\xff\x7f\x7f")
E5M2_INFINITY = 0x7C  # the codes below it are zero and the positive numbers, in order


@pytest.mark.parametrize(("algorithm", "scale"), [("max", 56), ("most_recent", 224)])
def test_update_rolls_the_history_and_scales_by_the_chosen_amax(algorithm, scale):
    assert fp8.update([2, 8, 1, 4], 1.0, "e4m3", algorithm) == ([0, 1, 4, 2], scale)


@pytest.mark.parametrize(
    ("history", "after", "scale"),
    [
        ([0, 8, 1, 4], [0, 8, 1, 4], 3),
        ([math.inf, 8, 1, 4], [0, 1, 4, math.inf], 3),
        ([2, math.nan, 1, 4], [0, 1, 4, 2], 112),
        ([1e-37, 0], [0, 1e-37], LARGEST_FLOAT32),
        ([2], [0], 224),
    ],
    ids=["unused", "infinite", "nan-is-skipped", "overflow", "one-row"],
)
def test_update_handles_unusual_histories(history, after, scale):
    assert fp8.update(history, 3.0, "e4m3", "max") == (after, scale)


def test_each_step_of_margin_halves_the_scale_which_is_not_rounded():
    _, scale = fp8.update([5, 0], 1.0, "e5m2", "max", margin=2)
    assert scale == pytest.approx(57344 / 4 / 5, rel=1e-7)


def e5m2_number(code):
    (number,) = struct.unpack("<e", bytes([0, code]))  # e5m2 is float16's upper byte
    return number


def test_quantize_keeps_every_e5m2_number():
    for code in range(E5M2_INFINITY):
        number = -e5m2_number(code)
        assert fp8.quantize(number / 4, 4, "e5m2") == number


def test_quantize_sends_a_tie_to_the_even_code():
    for lower, upper in itertools.pairwise(range(E5M2_INFINITY)):
        midpoint = (e5m2_number(lower) + e5m2_number(upper)) / 2
        even = lower if lower % 2 == 0 else upper
        assert fp8.quantize(midpoint, 1, "e5m2") == e5m2_number(even)


@pytest.mark.parametrize(("value", "nearest"), [(1e6, 448), (17, 16), (19, 20), (0.0015, 2**-9), (0.0009, 0)])
def test_quantize_gives_the_nearest_e4m3_number(value, nearest):
    assert fp8.quantize(value, 1, "e4m3") == nearest
