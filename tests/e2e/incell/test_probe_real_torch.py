"""The probe against a real torch and NVIDIA's real libraries, which give their versions with no GPU."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from repromatrix import incell
from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.observed import check, digest

OBSERVE = """
import json, sys
sys.path.append(sys.argv[1])
from incell.probe.main import observe
print(json.dumps(observe(0, None)))
"""


def observe(python, **variables):
    command = [python, "-B", "-c", OBSERVE, Path(incell.__file__).parents[1]]
    return json.loads(subprocess.run(command, env={**os.environ, **variables}, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def seen(torch_python):
    observed = observe(torch_python)
    if "nvidia-cublas-cu12" not in observed["packages"]:
        pytest.skip(f"torch {observed['torch']} has no cuBLAS")
    return observed


def test_each_library_gives_its_packages_version(seen):
    assert (seen["torch"], seen["cuda"], seen["gpus"]) == ("2.5.1+cu124", None, 0)
    assert "sm_90" in seen["torch_archs"]
    assert [seen[name] for name in ("cublas", "cublaslt", "cudnn", "nccl")] == ["12.4.5", "12.4.5", "9.1.0", "2.21.5"]
    pins = {f"packages.nvidia-{name}-cu12": seen["packages"][f"nvidia-{name}-cu12"] for name in ("cublas", "nccl")}
    found = check(make_cell(pins), seen)
    assert (found.errors, found.unconfirmed, found.warnings) == ([], [], [])


def test_another_cublas_is_seen_though_it_gives_the_same_version(seen, torch_python, tmp_path):
    [own] = seen["libraries"]["cublas"]
    other = shutil.copyfile(own, tmp_path / "libcublas.so.12")
    with other.open("ab") as file:
        file.write(b"another build")
    mixed = observe(torch_python, LD_PRELOAD=str(other), LD_LIBRARY_PATH=str(Path(own).parent))
    found = check(make_cell({"packages.nvidia-cublas-cu12": "12.4.5.8"}), mixed)
    assert "another cuBLAS is in use" in found.errors[0]
    assert "cuBLAS and cuBLASLt differ" in found.warnings[0]
    assert digest(mixed) != digest(seen)

    passed_over = observe(torch_python, LD_LIBRARY_PATH=str(tmp_path))
    assert "did not get loaded" in check(make_cell({"env.LD_LIBRARY_PATH": str(tmp_path)}), passed_over).errors[0]
