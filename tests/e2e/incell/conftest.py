"""Simulated drivers and libraries for the probe, and a way to run it in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import real_parts
from support.paths import SIMULATED

from repromatrix import incell

OBSERVE = """
import json, sys
folder, gpus, vendor = sys.argv[1:]
sys.path.append(folder)
from incell.probe.main import observe
print(json.dumps(observe(int(gpus), vendor or None)))
"""
SIMULATED_TORCH = """
import ctypes, os, types

__version__ = "2.5.1"
version = types.SimpleNamespace(cuda=os.environ.get("CUDA"), hip=os.environ.get("HIP"))
ctypes.CDLL(os.path.dirname(__file__) + "/nvidia/libcublas.so.20", ctypes.RTLD_GLOBAL)
card = types.SimpleNamespace(name="Simulated GPU", major=12, minor=0, total_memory=1)
cuda = types.SimpleNamespace(init=lambda: None, get_device_properties=lambda index: card)
_C = types.SimpleNamespace(_cuda_getArchFlags=lambda: "sm_80 sm_90", _cuda_getDeviceCount=lambda: 1)

def arange(*arguments, device):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\\nMore advice")
"""
CUBLAS_METADATA = """\
Metadata-Version: 2.1
Name: NVIDIA_cuBLAS
Version: 20.4.3.1

Name: not this
"""


@pytest.fixture(scope="session")
def observe():
    """A function that runs the probe with only the given variables, and returns the observed stack."""

    def run_probe(gpus=0, vendor="", python=(sys.executable, "-S"), **variables):
        command = [*python, "-c", OBSERVE, Path(incell.FOLDER).parent, str(gpus), vendor]
        environ = {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, env=environ, capture_output=True, check=True)
        return json.loads(done.stdout)

    return run_probe


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder that holds these.

    driver/   NVIDIA's driver
    rocm/     a ROCm installation
    site/     a torch, and the cuBLAS package that it loads
    other/    another build of libcublas
    """
    root = tmp_path_factory.mktemp("stand-ins")
    _build_driver(root)
    _build_rocm(root)
    _build_cublas(root)
    _record_cublas_package(root / "site")
    (root / "site/torch.py").write_text(SIMULATED_TORCH)
    return root


def _build_driver(root):
    _compile(root, "driver/libcuda.so.535.54.03", "-DCUDA", soname="libcuda.so.1")
    (root / "driver/libcuda.so.1").symlink_to("libcuda.so.535.54.03")


def _build_rocm(root):
    _compile(root, "rocm/lib/libamdhip64.so", "-DHIP")
    _compile(root, "rocm/lib/librocblas.so", "-DROCBLAS")
    (root / "rocm/.info").mkdir()
    (root / "rocm/.info/version").write_text("6.0.2-115\n")


def _build_cublas(root):
    _compile(root, "site/nvidia/libcublasLt.so.20", "-DCUBLASLT=4")
    with_cublaslt = ["site/nvidia/libcublasLt.so.20", f"-Wl,--disable-new-dtags,-rpath,{root}/site/nvidia"]
    _compile(root, "site/nvidia/libcublas.so.20", "-DCUBLAS", *with_cublaslt)
    _compile(root, "other/libcublas.so.20", "-DCUBLAS", "-s", *with_cublaslt)  # stripped, so its bytes differ


def _record_cublas_package(site):
    dist_info = site / "nvidia_cublas-20.4.3.1.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text(CUBLAS_METADATA)
    files = sorted((site / "nvidia").iterdir())
    lines = [f"nvidia/{file.name},sha256=x,{file.stat().st_size}\n" for file in files]
    (dist_info / "RECORD").write_text("".join(lines))


def _compile(root, path, *options, soname=None):
    library = root / path
    library.parent.mkdir(parents=True, exist_ok=True)
    compiler = [real_parts.program("cc"), "-shared", "-fPIC", "-w", f"-Wl,-soname,{soname or library.name}"]
    subprocess.run([*compiler, SIMULATED / "drivers.c", *options, "-o", path], check=True, cwd=root)
