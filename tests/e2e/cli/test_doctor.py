"""`repromatrix doctor` as users run it, on a Python without torch and on simulated drivers."""

import json
import os
import subprocess
import sys
import venv

import pytest
from support import real_parts
from support.paths import SIMULATED


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an environment")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = SIMULATED / "drivers.c"
    for part, file, more in (("NVML", "libnvidia-ml.so.1", []), ("CUDA", "libcuda.so.1", ["-DFAULT_AT_START=803"])):
        build = [real_parts.program("cc"), "-shared", "-fPIC", "-w", f"-D{part}", *more]
        subprocess.run([*build, source, "-o", folder / file], check=True)
    return {"LD_LIBRARY_PATH": str(folder), "REPROMATRIX_SIMULATED": "true"}


def repromatrix(folder, *arguments, **variables):
    environ = {name: value for name, value in os.environ.items() if not name.endswith("_VISIBLE_DEVICES")}
    environ |= {"REPROMATRIX_LEASES": str(folder / "leases"), "REPROMATRIX_CACHE": str(folder / "cache"), **variables}
    command = [sys.executable, "-m", "repromatrix", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True, timeout=300)


def test_without_torch_it_says_what_to_do(tmp_path, bare_python):
    (tmp_path / "matrix.yaml").write_text("{ not a matrix")
    relative = os.path.relpath(bare_python, tmp_path)
    done = repromatrix(tmp_path, "doctor", "--interpreter", relative, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 5, done.stderr
    for said in ("Nothing could be measured", "has no torch", "--interpreter PATH", "CUDA_VISIBLE_DEVICES=''"):
        assert said in done.stdout
    assert str(bare_python) not in done.stdout
    assert "there is no run" in repromatrix(tmp_path, "report").stderr


def test_a_mistyped_interpreter(tmp_path):
    done = repromatrix(tmp_path, "doctor", "--interpreter", "venv/bin/pyton")
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert "venv/bin/pyton" in done.stderr


def test_a_libcuda_that_does_not_match_its_driver(tmp_path, bare_python, driver):
    arguments = ("doctor", "--interpreter", bare_python, "--format", "json")
    done = repromatrix(tmp_path, *arguments, CUDA_VISIBLE_DEVICES="0,1,2", STAND_IN_GPUS="2", **driver)
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    error, warning = report["findings"][:2]
    assert (error["kind"], error["what"][:14]) == ("error", "CUDA error 803")
    assert "names GPU '2', which is not one of the 2 here" in warning["what"]
    assert (report["cells"][0]["declared"]["gpus"], report["results"]) == ("2", [])


def test_a_driver_that_sees_no_gpu_is_named_beside_the_python(tmp_path, bare_python, driver):
    done = repromatrix(tmp_path, "doctor", "--interpreter", bare_python, STAND_IN_NVML="18", **driver)
    assert done.returncode == 1, done.stderr
    for said in ("SIMULATED", "cannot be used as it is", "Reboot after a driver upgrade", "Python version: 3."):
        assert done.stdout.count(said) == 1
