"""The torch repros on a real torch on the CPU: they pass as it is, and fail when a fault is simulated in it."""

import subprocess

import pytest
from support.paths import REPOSITORY
from support.simulated.staging import PASS, assert_all_say, run_repros, verdicts_of, verdicts_on_one_device

REPROS = ("test_linear_bias.py", "test_mv_float64.py", "test_fp8_amax_torch.py")
TESTS = REPOSITORY / "tests"  # on the path, so that pytest finds the plugins
ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": TESTS}


def run_with_faults(folder, python, faults):
    options = ["-p", "support.simulated.torch_faults"]
    return run_repros(folder, *REPROS, python=python, options=options, SIMULATED_FAULTS=faults, **ON_THE_CPU)


def test_the_repros_pass_on_a_healthy_torch(torch_python, tmp_path):
    verdicts = run_repros(tmp_path, *REPROS, python=torch_python, **ON_THE_CPU)
    assert verdicts_on_one_device(verdicts) == {PASS}
    on_two_gpus = verdicts_of(verdicts, "test_bias_data_parallel", "test_spectral_norm_data_parallel")
    assert on_two_gpus == {"skip: needs gpus>=2"}


def test_silently_wrong_values_fail(torch_python, tmp_path):
    verdicts = run_with_faults(tmp_path, torch_python, "misaligned-bias mv-in-float32 no-fp8-subnormals")
    offset_views = verdicts_of(verdicts, "test_bias_offset_views")
    assert_all_say(offset_views, "wrong values from Linear with its bias offset by 1")
    assert verdicts_of(verdicts, "test_bias", "test_no_bias") == {PASS}
    assert_all_say(verdicts_of(verdicts, "test_mv"), "wrong values from mv")
    assert_all_say(verdicts_of(verdicts, "test_spectral_norm"), "wrong values from spectral_norm")
    assert_all_say(verdicts_of(verdicts, "test_amax_update"), "AssertionError: wrong e", " cast for ")


def test_a_fallback_from_cublaslt_fails_though_its_values_are_right(torch_python, tmp_path):
    verdicts = run_with_faults(tmp_path, torch_python, "fallback")
    assert_all_say(verdicts_of(verdicts, "test_bias", "test_bias_offset_views"), "torch fell back from cuBLASLt")
    assert verdicts_of(verdicts, "test_no_bias", "test_mv", "test_spectral_norm", "test_amax_update") == {PASS}


def run_with_transformer_engine(folder, python, release, fault=""):
    metadata = folder / f"transformer_engine-{release}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: transformer_engine\nVersion: {release}\n")
    return run_repros(
        folder,
        "test_fp8_amax_transformer_engine.py",
        python=python,
        options=["-p", "support.simulated.transformer_engine"],
        PYTHONPATH=f"{folder}:{TESTS}",
        REPROMATRIX_CELL="simulated",
        SIMULATED_FAULT=fault,
    )


@pytest.mark.parametrize("release", ["1.7.0+4e7caa1", "2.10.0"])
def test_the_repro_passes_on_a_healthy_transformer_engine_1_and_2(torch_python, tmp_path, release):
    verdicts = run_with_transformer_engine(tmp_path, torch_python, release)
    assert set(verdicts.values()) == {PASS}


@pytest.mark.parametrize(
    ("release", "fault", "message"),
    [("1.10.0", "old-driver", "operation not supported"), ("2.1.0", "power-of-two", "wrong scale for ")],
)
def test_a_faulty_fused_kernel_fails_and_the_unfused_update_passes(torch_python, tmp_path, release, fault, message):
    verdicts = run_with_transformer_engine(tmp_path, torch_python, release, fault)
    assert_all_say(verdicts_of(verdicts, "test_fused_training", "test_fused_kernel"), message)
    assert verdicts_of(verdicts, "test_unfused_training") == {PASS}


def test_plain_pytest_in_a_cells_shell_has_needs_and_device(real_project, torch_python):
    real_project.write("repro/conftest.py", (REPOSITORY / "repro/conftest.py").read_text())
    real_project.write(
        "repro/test_it.py",
        """
        import pytest
        def test_device(device): assert device == "cpu"
        @pytest.mark.needs("gpus>=2")
        def test_two_gpus(): assert False
        """,
    )
    done = real_project.call("shell", "cpu", "--interpreter", torch_python, "--", "python", "-m", "pytest", expect=0)
    assert "1 passed, 1 skipped" in done.stdout


def test_the_checks_of_a_new_stack_pass_and_fail_on_wrong_values(torch_python, tmp_path):
    repros = ("test_convolution.py", "test_attention.py", "test_all_reduce.py")
    options = {"python": torch_python, "options": ["-p", "support.simulated.torch_faults"], **ON_THE_CPU}
    healthy = run_repros(tmp_path, *repros, SIMULATED_FAULTS="", **options)
    faulty = run_repros(tmp_path, *repros, SIMULATED_FAULTS="off-by-a-tenth", **options)
    assert set(healthy.values()) == {PASS, "skip: needs gpus"}
    assert_all_say({faulty[case] for case, verdict in healthy.items() if verdict == PASS}, "wrong values from")


SWEEPS_ON_THE_CPU = """
import itertools, torch, _left_out, _samples

operators = _samples.load_operators()
assert set(_left_out.REASONS) - {operator.name for operator in operators.values()} == set()
_samples.check(operators["mv"], "cpu")
calls = itertools.count()
operators["mv"].op = lambda *operands: torch.mv(*operands) + next(calls)
_samples.check(operators["mv"], "cpu")
"""


def test_the_sweep_reads_torchs_operators_and_notices_a_wrong_one(torch_python):
    command = [torch_python, "-B", "-c", SWEEPS_ON_THE_CPU]
    done = subprocess.run(command, cwd=REPOSITORY / "operators", capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("AssertionError: wrong values from mv in torch.float32")
    assert 'File "<string>", line 9' in done.stderr
