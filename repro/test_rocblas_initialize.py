# repromatrix: needs rocm
"""rocblas_initialize loads every kernel up front. What does it cost, and is it needed? Needs no torch.

It took 498 MiB of VRAM, and segfaulted on a pair of unlike cards (ggml-org/llama.cpp#11080). Without it, rocBLAS
before 4 gives wrong results on such a pair (ROCm/rocBLAS#1346).
"""

import pytest
from _native import torch_has_used_a_gpu
from _rocblas import DEFAULT_SOLUTION, RocBlas
from _sweep import Gemm, Operands

pytestmark = pytest.mark.filterwarnings("default")

MIB = 2**20
BUDGET_MIB = 256  # about half of what was reported
GEMM = Gemm("float32", 64, 64, 64, lda=64, ldb=64, ldc=64)


@pytest.fixture
def rocblas():
    if RocBlas.used or torch_has_used_a_gpu():
        pytest.skip("rocBLAS may have loaded kernels already: run this test in a process of its own")
    with RocBlas() as library:
        yield library


def each_device(rocblas):
    for device in range(rocblas.hip.device_count()):
        rocblas.use(device)
        yield device


def check_products(rocblas, initialize):
    if initialize:
        for _ in each_device(rocblas):
            rocblas.initialize()
    operands = [Operands(rocblas.hip, GEMM) for _ in each_device(rocblas)]
    # The first product on each card is right even where the fault is present: it shows on coming back.
    for turn in (1, 2):
        for device in each_device(rocblas):
            fault = operands[device].fault_of(rocblas.multiply, DEFAULT_SOLUTION)
            assert not fault, f"{fault} on device {device} ({rocblas.architecture(device)}), turn {turn}"


def test_vram(rocblas):
    for _ in each_device(rocblas):
        rocblas.hip.allocate(1)  # HIP's own start-up is not rocBLAS's doing

    taken = {}
    for device in each_device(rocblas):
        before = rocblas.hip.free_memory()
        rocblas.initialize()
        after = rocblas.hip.free_memory()
        taken[device] = (before - after) // MIB

    amounts = [f"{mib} MiB on device {device}" for device, mib in taken.items()]
    summary = "rocblas_initialize took " + ", ".join(amounts)
    print(summary)
    assert max(taken.values()) <= BUDGET_MIB, f"{summary}; the budget is {BUDGET_MIB} MiB"


def test_survives(rocblas):
    check_products(rocblas, initialize=True)


@pytest.mark.needs("gpus>=2")
@pytest.mark.parametrize("initialize", ["always", "never", "below-4"])
def test_mixed_architectures(initialize, rocblas):
    """The last case is the workaround."""
    architectures = {rocblas.architecture(device) for device in each_device(rocblas)}
    if len(architectures) == 1:
        pytest.skip(f"every GPU is a {architectures.pop()}")
    should_initialize = {
        "always": True,
        "never": False,
        "below-4": rocblas.version() < (4,),
    }
    check_products(rocblas, should_initialize[initialize])
