"""`repromatrix doctor` as users run it, on a Python without torch and on simulated drivers."""

import json
import os
import subprocess
import sys
import venv

import pytest
from support import real_parts
from support.paths import SIMULATED

NVML_VERSION_MISMATCH = "18"


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an environment")
    venv.create(folder, symlinks=True)
    return folder


def build_driver_library(path, *definitions):
    compiler = [real_parts.program("cc"), "-shared", "-fPIC", "-w"]
    subprocess.run([*compiler, *definitions, SIMULATED / "drivers.c", "-o", path], check=True)


@pytest.fixture(scope="module")
def mismatched_driver(tmp_path_factory):
    """The variables that load a simulated driver, whose libcuda fails with error 803."""
    folder = tmp_path_factory.mktemp("driver")
    build_driver_library(folder / "libnvidia-ml.so.1", "-DNVML")
    build_driver_library(folder / "libcuda.so.1", "-DCUDA", "-DFAULT_AT_START=803")
    return {"LD_LIBRARY_PATH": str(folder), "REPROMATRIX_SIMULATED": "true"}


def repromatrix(folder, *arguments, **variables):
    environ = {name: value for name, value in os.environ.items() if not name.endswith("_VISIBLE_DEVICES")}
    environ["REPROMATRIX_LEASES"] = str(folder / "leases")
    environ["REPROMATRIX_CACHE"] = str(folder / "cache")
    environ.update(variables)
    command = [sys.executable, "-m", "repromatrix", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True, timeout=300)


def test_doctor_on_a_python_without_torch_says_what_to_do(tmp_path, bare_python):
    (tmp_path / "matrix.yaml").write_text("{ not a matrix")
    relative = os.path.relpath(bare_python, tmp_path)

    doctor = repromatrix(tmp_path, "doctor", "--interpreter", relative, CUDA_VISIBLE_DEVICES="")

    assert doctor.returncode == 5, doctor.stderr
    for phrase in ("Nothing could be measured", "has no torch", "--interpreter PATH", "CUDA_VISIBLE_DEVICES=''"):
        assert phrase in doctor.stdout
    assert str(bare_python) not in doctor.stdout
    assert "there is no run" in repromatrix(tmp_path, "report").stderr


def test_a_mistyped_interpreter_is_refused_and_nothing_is_written(tmp_path):
    doctor = repromatrix(tmp_path, "doctor", "--interpreter", "venv/bin/pyton")

    assert doctor.returncode == 2
    assert doctor.stdout == ""
    assert "venv/bin/pyton" in doctor.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_libcuda_that_does_not_match_its_driver_is_the_first_finding(tmp_path, bare_python, mismatched_driver):
    variables = {**mismatched_driver, "CUDA_VISIBLE_DEVICES": "0,1,2", "STAND_IN_GPUS": "2"}

    doctor = repromatrix(tmp_path, "doctor", "--interpreter", bare_python, "--format", "json", **variables)

    assert doctor.returncode == 1, doctor.stderr
    report = json.loads(doctor.stdout)
    error, warning = report["findings"][:2]
    assert error["kind"] == "error"
    assert error["what"].startswith("CUDA error 803")
    assert "names GPU '2', which is not one of the 2 here" in warning["what"]
    assert report["cells"][0]["declared"]["gpus"] == "2"
    assert report["results"] == []


def test_a_driver_that_sees_no_gpu_is_named_beside_the_python(tmp_path, bare_python, mismatched_driver):
    variables = {**mismatched_driver, "STAND_IN_NVML": NVML_VERSION_MISMATCH}

    doctor = repromatrix(tmp_path, "doctor", "--interpreter", bare_python, **variables)

    assert doctor.returncode == 1, doctor.stderr
    for phrase in ("SIMULATED", "cannot be used as it is", "Reboot after a driver upgrade", "Python version: 3."):
        assert doctor.stdout.count(phrase) == 1
