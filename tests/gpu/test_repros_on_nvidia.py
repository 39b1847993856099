"""The bundled repros on a real NVIDIA GPU, healthy and with each fault simulated by a preloaded library.

Run these with a Python that has a CUDA torch and pytest: `python -m pytest tests/gpu`. Elsewhere they skip, even in CI.
"""

import importlib.util
import subprocess
import sys

import pytest
from support.paths import REPOSITORY
from support.simulated.staging import (
    PASS,
    assert_all_say,
    build_library,
    run_repros,
    verdicts_of,
    verdicts_on_one_device,
)

LINEAR = "test_linear_bias.py"
MV = "test_mv_float64.py"
SWEEP = "test_cublaslt_gemm_sweep.py"
WITH_BIAS = ("test_bias", "test_bias_offset_views")

# Values of cublasStatus_t.
SUCCESS = 0
NOT_SUPPORTED = 15


def run_python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=REPOSITORY / "repro", capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module", autouse=True)
def ampere_or_newer():
    check = "import torch; assert torch.version.cuda and torch.cuda.get_device_capability() >= (8, 0)"
    if not importlib.util.find_spec("torch") or run_python(check).returncode:
        pytest.skip("needs torch and an NVIDIA GPU of compute capability 8.0 or more")


def build_stub(folder, function, status):
    """Return a library to preload, in which `function` does nothing and returns `status`."""
    return build_library("returns_status.c", folder / "stub.so", f"-DFUNCTION={function}", f"-DSTATUS={status}")


def test_the_repros_pass_on_a_healthy_stack(tmp_path):
    verdicts = run_repros(tmp_path, LINEAR, MV, SWEEP, "test_fp8_amax_torch.py", "test_large_kernel_parameters.py")
    assert verdicts_on_one_device(verdicts) == {PASS}, verdicts


def test_a_refused_heuristic_fails_only_the_cublaslt_repros(tmp_path):
    fault = build_stub(tmp_path, "cublasLtMatmulAlgoGetHeuristic", NOT_SUPPORTED)
    verdicts = run_repros(tmp_path, LINEAR, MV, SWEEP, LD_PRELOAD=fault)
    failures = verdicts_of(verdicts, *WITH_BIAS, "test_listed_solutions")
    assert_all_say(failures, "CUBLAS_STATUS_NOT_SUPPORTED", "cublasLtMatmulAlgoGetHeuristic")
    assert verdicts_of(verdicts, "test_no_bias", "test_mv", "test_spectral_norm") == {PASS}

    worked_around = run_repros(tmp_path, LINEAR, LD_PRELOAD=fault, DISABLE_ADDMM_CUDA_LT=1)
    assert verdicts_of(worked_around, *WITH_BIAS) == {PASS}


def test_a_refused_multiply_fails_even_where_torch_recovers(tmp_path):
    fault = build_stub(tmp_path, "cublasLtMatmul", NOT_SUPPORTED)
    verdicts = run_repros(tmp_path, LINEAR, SWEEP, LD_PRELOAD=fault)
    recovers = run_python("import torch; assert torch.__version__ >= (2, 7)").returncode == 0
    cause = "torch fell back from cuBLASLt" if recovers else "cublasLtMatmul"
    assert_all_say(verdicts_of(verdicts, *WITH_BIAS), cause, "CUBLAS_STATUS_NOT_SUPPORTED")
    assert_all_say(verdicts_of(verdicts, "test_listed_solutions"), "refused with CUBLAS_STATUS_NOT_SUPPORTED: 0")
    assert verdicts_of(verdicts, "test_no_bias") == {PASS}


def test_a_multiply_that_writes_nothing_fails(tmp_path):
    fault = build_stub(tmp_path, "cublasLtMatmul", SUCCESS)
    verdicts = run_repros(tmp_path, LINEAR, SWEEP, LD_PRELOAD=fault)
    assert_all_say(verdicts_of(verdicts, *WITH_BIAS), "wrong values from Linear")
    assert_all_say(verdicts_of(verdicts, "test_listed_solutions"), "wrong product: 0")


def test_a_refused_dgemv_fails_only_the_mv_repros(tmp_path):
    fault = build_stub(tmp_path, "cublasDgemv_v2", NOT_SUPPORTED)
    verdicts = run_repros(tmp_path, LINEAR, MV, LD_PRELOAD=fault)
    failures = verdicts_of(verdicts, "test_mv", "test_spectral_norm")
    assert_all_say(failures, "CUBLAS_STATUS_NOT_SUPPORTED", "cublasDgemv")
    assert verdicts_of(verdicts, *WITH_BIAS, "test_no_bias") == {PASS}


def test_an_old_driver_fails_only_the_large_launches(tmp_path):
    fault = build_library("old_driver.c", tmp_path / "old_driver.so", "-ldl")
    verdicts = run_repros(tmp_path, "test_large_kernel_parameters.py", LD_PRELOAD=fault)
    assert verdicts_of(verdicts, "test_over_4_kb") == {
        "RuntimeError: cuLaunchKernel returned 801: operation not supported"
    }
    assert verdicts_of(verdicts, "test_under_4_kb") == {PASS}


def test_the_sweep_names_real_refusals():
    """Claiming an alignment that the operands lack is the caller's fault, and makes the real cuBLASLt refuse."""
    process = run_python("""
from _cublaslt import CublasLt
from _native import Runtime
from _sweep import Gemm, Operands, sweep

with Runtime("cuda") as cuda:
    operands = Operands(cuda, Gemm("float16", 768, 64, 768, lda=768, ldb=768, ldc=768, offset=1))
    with CublasLt(operands) as cublaslt:
        sweep(operands, cublaslt.solutions(alignment=256), cublaslt.multiply)
""")
    assert "solutions failed: refused with CUBLAS_STATUS_NOT_SUPPORTED: 0, 1" in process.stderr


def test_the_data_parallel_cases_run_with_both_replicas_on_one_gpu():
    """This checks the cases' own code. It says nothing about two GPUs."""
    process = run_python("""
import test_linear_bias, test_mv_float64

test_linear_bias.test_bias_data_parallel((0, 0), recwarn=[])
test_mv_float64.test_spectral_norm_data_parallel((0, 0))
""")
    assert process.returncode == 0, process.stderr


NEW_STACK = ("test_convolution.py", "test_attention.py", "test_compile.py", "test_all_reduce.py")


def test_the_checks_of_a_new_stack_pass_on_a_healthy_one(tmp_path):
    assert set(run_repros(tmp_path, *NEW_STACK).values()) == {PASS}


def test_an_idle_cudnn_fails_the_convolution_and_its_attention(tmp_path):
    fault = build_stub(tmp_path, "cudnnBackendExecute", SUCCESS)
    verdicts = run_repros(tmp_path, *NEW_STACK[:2], LD_PRELOAD=fault)
    assert_all_say(verdicts_of(verdicts, "test_convolution"), "wrong values from")
    assert verdicts["test_attention[cudnn]"] != PASS
    assert verdicts["test_attention[math]"] == PASS


def test_each_check_of_a_new_stack_fails_on_wrong_values(tmp_path):
    options = ["-p", "support.simulated.torch_faults"]
    variables = {"SIMULATED_FAULTS": "off-by-a-tenth", "PYTHONPATH": REPOSITORY / "tests"}
    assert_all_say(set(run_repros(tmp_path, *NEW_STACK, options=options, **variables).values()), "wrong values from")
