"""The torch repros on a real torch on the CPU: green as it is, and red when a fault is simulated in it."""

import pytest
from support.simulated.staging import HERE, PASS, all_say, of, run

REPROS = ("test_linear_bias.py", "test_mv_float64.py", "test_fp8_amax_torch.py")
ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": HERE.parents[1]}


def with_faults(scratch, python, faults):
    options = ["-p", "support.simulated.torch_faults"]
    return run(scratch, *REPROS, python=python, options=options, SIMULATED_FAULTS=faults, **ON_THE_CPU)


def test_a_healthy_torch_is_green(torch_python, tmp_path):
    verdicts = run(tmp_path, *REPROS, python=torch_python, **ON_THE_CPU)
    assert {verdict for name, verdict in verdicts.items() if "data_parallel" not in name} == {PASS}
    assert of(verdicts, "test_bias_data_parallel", "test_spectral_norm_data_parallel") == {"skip: needs gpus>=2"}


def test_silently_wrong_values_are_red(torch_python, tmp_path):
    verdicts = with_faults(tmp_path, torch_python, "misaligned-bias mv-in-float32 no-fp8-subnormals")
    assert all_say(of(verdicts, "test_bias_offset_views"), "wrong values from Linear with its bias offset by 1")
    assert of(verdicts, "test_bias", "test_no_bias") == {PASS}
    assert all_say(of(verdicts, "test_mv"), "wrong values from mv")
    assert all_say(of(verdicts, "test_spectral_norm"), "wrong values from spectral_norm")
    assert all_say(of(verdicts, "test_amax_update"), "AssertionError: wrong e", " cast for "), verdicts


def test_right_values_after_a_fallback_are_red(torch_python, tmp_path):
    verdicts = with_faults(tmp_path, torch_python, "fallback")
    assert all_say(of(verdicts, "test_bias", "test_bias_offset_views"), "torch fell back from cuBLASLt")
    assert of(verdicts, "test_no_bias", "test_mv", "test_spectral_norm", "test_amax_update") == {PASS}


def with_transformer_engine(scratch, python, release, fault=""):
    metadata = scratch / f"transformer_engine-{release}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: transformer_engine\nVersion: {release}\n")
    return run(
        scratch,
        "test_fp8_amax_transformer_engine.py",
        python=python,
        options=["-p", "support.simulated.transformer_engine"],
        PYTHONPATH=f"{scratch}:{HERE.parents[1]}",
        REPROMATRIX_CELL="simulated",
        REPROMATRIX_DEVICE="cpu",
        SIMULATED_FAULT=fault,
    )


@pytest.mark.parametrize("release", ["1.7.0+4e7caa1", "2.10.0"])
def test_both_forms_of_a_healthy_transformer_engine_are_green(torch_python, tmp_path, release):
    assert set(with_transformer_engine(tmp_path, torch_python, release).values()) == {PASS}


@pytest.mark.parametrize(
    ("release", "fault", "message"),
    [("1.10.0", "old-driver", "operation not supported"), ("2.1.0", "power-of-two", "wrong scale for ")],
)
def test_a_faulty_fused_kernel_is_red_and_the_unfused_update_green(torch_python, tmp_path, release, fault, message):
    verdicts = with_transformer_engine(tmp_path, torch_python, release, fault)
    assert all_say(of(verdicts, "test_fused_training", "test_fused_kernel"), message), verdicts
    assert of(verdicts, "test_unfused_training") == {PASS}
