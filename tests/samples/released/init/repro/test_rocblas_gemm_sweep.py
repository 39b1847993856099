# repromatrix: needs rocm
"""Every solution index that rocBLAS lists for a gemm must be accepted, and give the right product. Needs no torch.

rocBLAS 4.0.0 answered one of its own indices with invalid_value, which stopped PyFR's auto-tuning (PyFR/PyFR#498).
"""

import pytest
from _rocblas import DEFAULT_SOLUTION, RocBlas
from _sweep import GEMMS, PYFR, Operands, sweep

pytestmark = pytest.mark.filterwarnings("default")


@pytest.mark.parametrize("gemm", GEMMS, ids=str)
def test_listed_solutions(gemm):
    with RocBlas() as rocblas:
        operands = Operands(rocblas.hip, gemm)
        sweep(operands, rocblas.solutions(operands), rocblas.multiply)


def test_default_solution():
    """The control, and the workaround: no auto-tuning."""
    with RocBlas() as rocblas:
        sweep(Operands(rocblas.hip, PYFR), [DEFAULT_SOLUTION], rocblas.multiply)
