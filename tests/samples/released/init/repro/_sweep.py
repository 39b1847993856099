"""Runs every solution that a BLAS library lists for one gemm, and compares each with the exact product."""

import random
import struct
from collections import defaultdict
from ctypes import c_double, c_float
from operator import mul
from typing import NamedTuple

import pytest

ITEM_SIZE = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
STRUCT_CODE = {"float16": "e", "float32": "f", "float64": "d"}
# Operands are whole numbers up to this size. Their sums are exact in any order, so there is no tolerance to tune,
# yet too wide for the next narrower type.
LARGEST = {"float16": 4, "bfloat16": 1, "float32": 100, "float64": 10**6}


class Gemm(NamedTuple):
    """C = alpha * op(A) * op(B) + beta * C, column-major. `layout` is BLAS's: "TN" transposes A alone."""

    dtype: str
    m: int
    n: int
    k: int
    lda: int
    ldb: int
    ldc: int
    layout: str = "NN"
    alpha: int = 1
    beta: int = 0
    offset: int = 0  # elements between each allocation and its matrix

    def __str__(self):
        return f"{self.dtype}-{self.m}x{self.n}x{self.k}-{self.layout}" + ("-offset" if self.offset else "")


PYFR = Gemm("float64", 768, 16, 16, lda=768, ldb=64, ldc=768)  # the call that failed in PyFR
GEMMS = [
    PYFR,
    Gemm("float64", 67, 33, 45, lda=48, ldb=33, ldc=70, layout="TT", alpha=2, beta=-1),
    Gemm("float32", 768, 16, 16, lda=768, ldb=64, ldc=768),
    Gemm("float32", 129, 65, 31, lda=129, ldb=65, ldc=129, layout="NT", beta=1),
    Gemm("float16", 128, 64, 128, lda=128, ldb=128, ldc=128, layout="TN"),
    Gemm("float16", 96, 24, 64, lda=96, ldb=64, ldc=96, offset=1),
    Gemm("bfloat16", 128, 64, 128, lda=128, ldb=128, ldc=128, layout="TN"),
]


def encode(dtype, values):
    if dtype == "bfloat16":  # the upper half of a float32
        return memoryview(encode("float32", values)).cast("H")[1::2].tobytes()
    return struct.pack(f"{len(values)}{STRUCT_CODE[dtype]}", *values)


def decode(dtype, data):
    if dtype == "bfloat16":
        return decode("float32", b"".join(b"\0\0" + data[at : at + 2] for at in range(0, len(data), 2)))
    return list(struct.unpack(f"{len(data) // ITEM_SIZE[dtype]}{STRUCT_CODE[dtype]}", data))


def matrices(gemm):
    """A, B, C and the C that is expected afterwards, as flat lists. C's padding must stay as it was."""
    _, m, n, k, lda, ldb, ldc, (op_a, op_b), alpha, beta, _ = gemm
    choose, largest = random.Random(0).choices, LARGEST[gemm.dtype]
    sizes = (lda * (k if op_a == "N" else m), ldb * (n if op_b == "N" else k), ldc * n)
    a, b, c = (choose(range(-largest, largest + 1), k=size) for size in sizes)
    rows = [a[i::lda] if op_a == "N" else a[i * lda :][:k] for i in range(m)]
    expected = list(c)
    for j in range(n):
        column = b[j * ldb :][:k] if op_b == "N" else b[j::ldb]
        for i, row in enumerate(rows):
            expected[i + j * ldc] = alpha * sum(map(mul, row, column)) + beta * c[i + j * ldc]
    return a, b, c, expected


class Operands:
    """One gemm's matrices on the current device."""

    def __init__(self, runtime, gemm):
        self.runtime, self.gemm = runtime, gemm
        *inputs, self.expected = matrices(gemm)
        a, b, self.first_c = (encode(gemm.dtype, values) for values in inputs)
        shift = gemm.offset * ITEM_SIZE[gemm.dtype]
        self.a, self.b, self.c = (runtime.allocate(shift + len(data)) + shift for data in (a, b, self.first_c))
        runtime.write(self.a, a)
        runtime.write(self.b, b)
        scalar = c_double if gemm.dtype == "float64" else c_float
        self.alpha, self.beta = scalar(gemm.alpha), scalar(gemm.beta)

    def fault_of(self, multiply, solution):
        """What went wrong, or None. `multiply` returns the name of the status with which it was refused, if it was."""
        self.runtime.write(self.c, self.first_c)  # or a solution that writes nothing would inherit the last product
        refusal = multiply(self, solution)
        if refusal:
            return f"refused with {refusal}"
        product = decode(self.gemm.dtype, self.runtime.read(self.c, len(self.first_c)))
        return None if product == self.expected else "wrong product"


def sweep(operands, solutions, multiply):
    if not solutions:
        pytest.skip("the library lists no solution for this gemm")
    failed = defaultdict(list)
    for solution in solutions:
        print("solution", solution, flush=True)  # after a crash or a hang, the log's last line names the culprit
        try:
            fault = operands.fault_of(multiply, solution)
        except RuntimeError as error:  # the device is lost, so the rest would fail through no fault of theirs
            failed[f"{error}, which ended the sweep"].append(solution)
            break
        if fault:
            failed[fault].append(solution)
    # Wrong products come first, so that a known refusal cannot cover for them.
    faults = sorted(failed, key=lambda fault: fault.startswith("refused"))
    named = "; ".join(f"{fault}: {', '.join(map(str, failed[fault]))}" for fault in faults)
    assert not failed, f"{sum(map(len, failed.values()))} of {len(solutions)} solutions failed: {named}"
