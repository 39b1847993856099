# repromatrix: needs cuda>=11
"""Every algorithm that cuBLASLt's heuristic lists for a gemm must be accepted, and give the right product.

The NVIDIA twin of the rocBLAS sweep (PyFR/PyFR#498). Needs no torch.
"""

import math

import pytest
from _cublaslt import CublasLt
from _native import Runtime
from _sweep import GEMMS, Operands, sweep

pytestmark = pytest.mark.filterwarnings("default")


@pytest.mark.parametrize("gemm", GEMMS, ids=str)
def test_listed_solutions(gemm):
    with Runtime("cuda") as cuda:
        if gemm.dtype == "bfloat16" and cuda.capability() < (8, 0):
            pytest.skip("this GPU has no bfloat16")
        operands = Operands(cuda, gemm)
        with CublasLt(operands) as cublaslt:
            sweep(operands, cublaslt.solutions(alignment=math.gcd(operands.a, 256)), cublaslt.multiply)
