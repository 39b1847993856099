"""What the probe says of torch and the GPUs, against simulated drivers."""

import pytest

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.observed import check


def test_a_cpu_cell_sees_its_libraries_and_no_driver(observe, simulated):
    stack = observe(PYTHONPATH=simulated / "site", LD_LIBRARY_PATH=simulated / "driver", CUDA="12.4", STAND_IN_INIT=999)

    assert stack["torch"] == "2.5.1+cu124"
    assert stack["build"] == "cu124"
    assert stack["gpus"] == 0
    for key in ("unusable", "cuda", "rocm", "driver", "gpu", "arch", "libcuda"):
        assert stack[key] is None, key
    assert stack["cublas"] == "20.4.3"
    assert stack["cublaslt"] == "20.4.3"
    assert stack["packages"] == {"nvidia-cublas": "20.4.3.1"}

    checked = check(make_cell({"torch": "2.5", "packages.nvidia-cublas": "20.4"}), stack)
    assert checked.errors == []
    assert checked.unconfirmed == []
    assert checked.warnings == []


def test_a_missing_torch_is_no_fault(observe, tmp_path):
    (tmp_path / "torch").mkdir()
    stack = observe(PYTHONPATH=tmp_path)
    assert stack["torch"] is None
    assert stack["unusable"] is None


def test_a_torch_that_cannot_be_imported_makes_the_cell_unusable(observe, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("import sympy")
    stack = observe(PYTHONPATH=tmp_path)
    assert stack["unusable"] == "torch cannot be imported: ModuleNotFoundError: No module named 'sympy'"


@pytest.mark.parametrize("jit_status", [0, 223], ids=["with a compiler", "without one"])
def test_nvidia_gpus_are_described_and_proved_without_torch(observe, simulated, jit_status):
    stack = observe(2, LD_LIBRARY_PATH=simulated / "driver", STAND_IN_GPUS=2, STAND_IN_JIT=jit_status)
    assert stack["unusable"] is None
    assert stack["gpus"] == 2
    assert stack["gpu"] == "Simulated GPU"
    assert stack["arch"] == "sm_86"
    assert stack["libcuda"] == "535.54.03"
    assert stack["driver_cuda"] == "12.2"
    assert stack["zluda"] is False
    assert stack["devices"][1]["uuid"] == "GPU-01010101-0101-0101-0101-010101010101"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"STAND_IN_INIT": 803}, "CUDA error 803: libcuda 535.54.03 does not match"),
        ({"STAND_IN_INIT": 34}, "is a stub"),
        ({"STAND_IN_GPUS": 0}, "shows this cell no GPU"),
        ({"STAND_IN_ALLOC": 2}, "GPU 0 (Simulated GPU) cannot be used: CUDA error 2: its memory is full"),
        ({"STAND_IN_KERNEL": 719}, "CUDA error 719 from cuCtxSynchronize: simulated fault"),
        ({"STAND_IN_GPUS": 2, "STAND_IN_DEAD_GPU": 1}, "GPU 1 (Simulated GPU) cannot be used: a small kernel ran and"),
    ],
)
def test_an_unusable_nvidia_gpu_names_its_cause(observe, simulated, fault, cause):
    stack = observe(1, "cuda", LD_LIBRARY_PATH=simulated / "driver", **fault)
    assert cause in stack["unusable"]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ({}, "torch 2.5.1+cpu is a CPU build"),
        ({"HIP": "6.2.41133-dd7f"}, "torch 2.5.1+rocm6.2 is a ROCm build, not a CUDA one"),
        ({"CUDA": "12.4"}, "torch 2.5.1+cu124 has no kernels for this card (sm_120); it has sm_80 sm_90"),
    ],
)
def test_a_torch_that_does_not_fit_the_gpu_makes_the_cell_unusable(observe, simulated, build, cause):
    stack = observe(1, "cuda", PYTHONPATH=simulated / "site", LD_LIBRARY_PATH=simulated / "driver", **build)
    assert cause in stack["unusable"]


@pytest.fixture
def two_amd_cards(simulated):
    return {"LD_LIBRARY_PATH": simulated / "rocm/lib", "STAND_IN_GPUS": 2, "ROCR_VISIBLE_DEVICES": "0,1"}


def test_mixed_amd_cards_are_described_and_proved_without_torch(observe, two_amd_cards):
    stack = observe(2, **two_amd_cards)
    assert stack["unusable"] is None
    assert stack["arch"] == "gfx1102, gfx90a"
    assert stack["cuda"] is None
    assert stack["rocm"] == "6.0.2"
    assert stack["hip"] == "6.0.32831"
    assert stack["rocblas"] == "4.0.0"
    assert [device["uuid"] for device in stack["devices"]] == ["GPU-0f1e2d3c4b5a0002", None]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"STAND_IN_DEAD_GPU": 1}, "wrong values"),
        ({"STAND_IN_INIT": 100}, "HIP error 100: ROCm shows this cell no GPU. Check that this user may open"),
        ({"STAND_IN_INIT": 100, "HSA_OVERRIDE_GFX_VERSION": "10.3"}, "no GPU with HSA_OVERRIDE_GFX_VERSION='10.3'"),
        ({"STAND_IN_INIT": 100, "HIP_VISIBLE_DEVICES": "2,0"}, "own list of visible devices names none of its GPUs"),
        ({"STAND_IN_INIT": 100, "HIP_VISIBLE_DEVICES": "1,2"}, "Check that this user may open"),
        ({"STAND_IN_KERNEL": 700}, "HIP error 700 from hipDeviceSynchronize: simulated fault"),
    ],
)
def test_an_unusable_amd_gpu_names_its_cause(observe, two_amd_cards, fault, cause):
    stack = observe(2, **two_amd_cards, **fault)
    assert cause in stack["unusable"]


def test_zluda_shows_the_card_behind_it(observe, simulated):
    stack = observe(
        1,
        "cuda",
        LD_LIBRARY_PATH=simulated / "driver",
        LD_PRELOAD=simulated / "rocm/lib/libamdhip64.so",
        STAND_IN_NAME="AMD Radeon [ZLUDA]",
    )
    assert stack["zluda"] is True
    assert stack["arch"] == "gfx90a"
    assert stack["libcuda"] is None
    assert stack["unusable"] is None
