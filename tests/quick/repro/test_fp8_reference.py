import math
import runpy
import struct
from types import SimpleNamespace

import pytest
from support.paths import REPOSITORY

fp8 = SimpleNamespace(**runpy.run_path(str(REPOSITORY / "repro/_fp8.py")))


@pytest.mark.parametrize(("algorithm", "scale"), [("max", 56), ("most_recent", 224)])
def test_the_worked_example(algorithm, scale):
    assert fp8.update([2, 8, 1, 4], 1.0, "e4m3", algorithm) == ([0, 1, 4, 2], scale)


@pytest.mark.parametrize(
    ("history", "after", "scale"),
    [
        ([0, 8, 1, 4], [0, 8, 1, 4], 3),
        ([math.inf, 8, 1, 4], [0, 1, 4, math.inf], 3),
        ([2, math.nan, 1, 4], [0, 1, 4, 2], 112),
        ([1e-37, 0], [0, 1e-37], struct.unpack("<f", b"\xff\xff\x7f\x7f")[0]),
        ([2], [0], 224),
    ],
    ids=["unused", "infinite", "nan-is-skipped", "overflow", "one-row"],
)
def test_edge_cases(history, after, scale):
    assert fp8.update(history, 3.0, "e4m3", "max") == (after, scale)


def test_the_margin_halves_and_the_scale_is_not_rounded():
    assert fp8.update([5, 0], 1.0, "e5m2", "max", margin=2)[1] == pytest.approx(57344 / 4 / 5, rel=1e-7)


def test_quantize_keeps_every_e5m2_number_and_sends_ties_to_the_even_one():
    numbers = [struct.unpack("<e", bytes([0, code]))[0] for code in range(0x7C)]  # e5m2 is float16's upper byte
    assert [fp8.quantize(-number / 4, 4, "e5m2") for number in numbers] == [-number for number in numbers]
    for code in range(len(numbers) - 1):
        assert fp8.quantize((numbers[code] + numbers[code + 1]) / 2, 1, "e5m2") == numbers[code + code % 2]


@pytest.mark.parametrize(("value", "nearest"), [(1e6, 448), (17, 16), (19, 20), (0.0015, 2**-9), (0.0009, 0)])
def test_quantize_to_e4m3(value, nearest):
    assert fp8.quantize(value, 1, "e4m3") == nearest
