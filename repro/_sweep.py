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
        name = f"{self.dtype}-{self.m}x{self.n}x{self.k}-{self.layout}"
        if self.offset:
            name += "-offset"
        return name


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
        halves = memoryview(encode("float32", values)).cast("H")
        return halves[1::2].tobytes()
    return struct.pack(f"{len(values)}{STRUCT_CODE[dtype]}", *values)


def decode(dtype, data):
    size = ITEM_SIZE[dtype]
    if dtype == "bfloat16":  # zeros as the lower half make it a float32
        widened = [bytes(size) + data[start : start + size] for start in range(0, len(data), size)]
        return decode("float32", b"".join(widened))
    count = len(data) // size
    return list(struct.unpack(f"{count}{STRUCT_CODE[dtype]}", data))


def random_matrices(gemm):
    """Return A, B and C as flat lists. They are the same on every call."""
    op_a, op_b = gemm.layout
    a_columns = gemm.k if op_a == "N" else gemm.m
    b_columns = gemm.n if op_b == "N" else gemm.k
    largest = LARGEST[gemm.dtype]
    values = range(-largest, largest + 1)

    generator = random.Random(0)
    a = generator.choices(values, k=gemm.lda * a_columns)
    b = generator.choices(values, k=gemm.ldb * b_columns)
    c = generator.choices(values, k=gemm.ldc * gemm.n)
    return a, b, c


def stored_rows(matrix, leading_dimension, count):
    """Return the first `count` rows of a column-major matrix."""
    return [matrix[row::leading_dimension] for row in range(count)]


def stored_columns(matrix, leading_dimension, length):
    """Return the columns of a column-major matrix, without the padding that follows the first `length` elements."""
    starts = range(0, len(matrix), leading_dimension)
    return [matrix[start : start + length] for start in starts]


def exact_product(gemm, a, b, c):
    """Return the C that the gemm must leave behind. Its padding stays as it was."""
    op_a, op_b = gemm.layout
    rows = stored_rows(a, gemm.lda, gemm.m) if op_a == "N" else stored_columns(a, gemm.lda, gemm.k)
    columns = stored_columns(b, gemm.ldb, gemm.k) if op_b == "N" else stored_rows(b, gemm.ldb, gemm.n)

    product = list(c)
    for j, column in enumerate(columns):
        for i, row in enumerate(rows):
            index = i + j * gemm.ldc
            dot = sum(map(mul, row, column))
            product[index] = gemm.alpha * dot + gemm.beta * c[index]
    return product


class Operands:
    """One gemm's matrices on the current device."""

    def __init__(self, runtime, gemm):
        self.runtime = runtime
        self.gemm = gemm
        a, b, c = random_matrices(gemm)
        self.expected = exact_product(gemm, a, b, c)

        a_bytes = encode(gemm.dtype, a)
        b_bytes = encode(gemm.dtype, b)
        self.first_c = encode(gemm.dtype, c)
        self.a = self.allocate(len(a_bytes))
        self.b = self.allocate(len(b_bytes))
        self.c = self.allocate(len(self.first_c))
        runtime.write(self.a, a_bytes)
        runtime.write(self.b, b_bytes)

        scalar = c_double if gemm.dtype == "float64" else c_float
        self.alpha = scalar(gemm.alpha)
        self.beta = scalar(gemm.beta)

    def allocate(self, size):
        """Return the address for a matrix, which lies `gemm.offset` elements into its allocation."""
        shift = self.gemm.offset * ITEM_SIZE[self.gemm.dtype]
        return self.runtime.allocate(shift + size) + shift

    def fault_of(self, multiply, solution):
        """Run one solution, and return what went wrong, or None. `multiply` returns the name of a refusal, or None."""
        self.runtime.write(self.c, self.first_c)  # or a solution that writes nothing would inherit the last product
        refusal = multiply(self, solution)
        if refusal:
            return f"refused with {refusal}"
        c_bytes = self.runtime.read(self.c, len(self.first_c))
        if decode(self.gemm.dtype, c_bytes) != self.expected:
            return "wrong product"
        return None


def sweep(operands, solutions, multiply):
    """Run every solution, and fail with a message that names those that went wrong."""
    if not solutions:
        pytest.skip("the library lists no solution for this gemm")
    failed = defaultdict(list)  # a fault: the solutions that have it
    for solution in solutions:
        print("solution", solution, flush=True)  # after a crash or a hang, the log's last line names the culprit
        try:
            fault = operands.fault_of(multiply, solution)
        except RuntimeError as error:  # the device is lost, so the rest would fail through no fault of theirs
            failed[f"{error}, which ended the sweep"].append(solution)
            break
        if fault:
            failed[fault].append(solution)
    count = sum(map(len, failed.values()))
    assert not failed, f"{count} of {len(solutions)} solutions failed: {describe_faults(failed)}"


def describe_faults(failed):
    """Return "wrong product: 7; refused with STATUS: 3, 12"."""
    # Refusals come last, so that a known refusal cannot cover for a wrong product.
    faults = sorted(failed, key=lambda fault: fault.startswith("refused"))
    parts = []
    for fault in faults:
        solutions = ", ".join(map(str, failed[fault]))
        parts.append(f"{fault}: {solutions}")
    return "; ".join(parts)
