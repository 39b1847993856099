"""The probe against a real torch and NVIDIA's real libraries, which give their versions with no GPU."""

import os
import shutil
from pathlib import Path

import pytest

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.observed import check, digest


@pytest.fixture(scope="module")
def observe_torch(observe, torch_python):
    def run_probe(**variables):
        environ = {**os.environ, **variables}
        return observe(python=(torch_python, "-B"), **environ)

    return run_probe


@pytest.fixture(scope="module")
def stack(observe_torch):
    stack = observe_torch()
    if "nvidia-cublas-cu12" not in stack["packages"]:
        pytest.skip(f"torch {stack['torch']} has no cuBLAS")
    return stack


def test_each_library_gives_its_packages_version(stack):
    assert stack["torch"] == "2.5.1+cu124"
    assert stack["cuda"] is None
    assert stack["gpus"] == 0
    assert "sm_90" in stack["torch_archs"]
    assert stack["cublas"] == "12.4.5"
    assert stack["cublaslt"] == "12.4.5"
    assert stack["cudnn"] == "9.1.0"
    assert stack["nccl"] == "2.21.5"

    pins = {f"packages.{name}": stack["packages"][name] for name in ("nvidia-cublas-cu12", "nvidia-nccl-cu12")}
    checked = check(make_cell(pins), stack)
    assert checked.errors == []
    assert checked.unconfirmed == []
    assert checked.warnings == []


def test_another_cublas_is_seen_though_it_gives_the_same_version(stack, observe_torch, tmp_path):
    [own_cublas] = stack["libraries"]["cublas"]
    other_cublas = shutil.copyfile(own_cublas, tmp_path / "libcublas.so.12")
    with other_cublas.open("ab") as file:
        file.write(b"another build")

    mixed = observe_torch(LD_PRELOAD=other_cublas, LD_LIBRARY_PATH=Path(own_cublas).parent)
    checked = check(make_cell({"packages.nvidia-cublas-cu12": "12.4.5.8"}), mixed)
    assert "another cuBLAS is in use" in checked.errors[0]
    assert "cuBLAS and cuBLASLt differ" in checked.warnings[0]
    assert digest(mixed) != digest(stack)

    passed_over = observe_torch(LD_LIBRARY_PATH=tmp_path)
    checked = check(make_cell({"env.LD_LIBRARY_PATH": str(tmp_path)}), passed_over)
    assert "did not get loaded" in checked.errors[0]
