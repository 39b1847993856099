"""Windows' names for the GPU libraries. They are simulated here, so no result of these may be published."""

import json
import subprocess

import pytest
from support.paths import REPOSITORY
from support.real_parts import program
from windows.wine import PYTHON

DRIVERS = REPOSITORY / "tests/support/simulated/drivers.c"
CONTEXT_STATE = "int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { *active = 1; return 0; }"
HIP_INFO = r"""
#include <stdio.h>
int main(void) {
    puts("device#    0\nName:    AMD Radeon(TM) Graphics\ngcnArchName:    gfx1036\nnon-peers:    device#0 device#1");
    puts("device#    1\nName:    AMD Radeon RX 6700 XT\ngcnArchName:    gfx1031\nnon-peers:    device#0 device#1");
}
"""
OPENS_THE_GPU = "import ctypes, os; ctypes.CDLL('nvcuda.dll').cuInit(0); print(os.environ['CUDA_VISIBLE_DEVICES'])"


@pytest.fixture
def build(wine):
    """A function that compiles a file into Windows' system folder, for one test."""
    built = []

    def build(name, source, *options):
        built.append(wine.drive / "windows" / "system32" / name)
        compiler = [program("x86_64-w64-mingw32-gcc"), "-w", "-x", "c", "-", "-o", built[-1], *options]
        subprocess.run(compiler, input=source, text=True, check=True)

    yield build
    for file in built:
        file.unlink()


def run_on(project, **axes):
    matrix = {"simulated": True, "matrix": {"interpreter": PYTHON, **axes}}
    project.write("matrix.yaml", json.dumps(matrix))
    project.write("repro/opens.py", OPENS_THE_GPU)
    project.write("repro/idle.py", "print(1)")
    return project.run(expect=0)


def test_an_nvidia_gpu_is_found_through_nvml(project, build):
    build("nvml.dll", DRIVERS.read_text(), "-shared", "-DNVML")
    build("nvcuda.dll", DRIVERS.read_text() + CONTEXT_STATE, "-shared", "-DCUDA")
    build("cublasLt64_12.dll", DRIVERS.read_text(), "-shared", "-DCUBLASLT=4")
    report = run_on(project, gpus=1, driver=535)
    observed = report.cell["observed"]
    assert (observed["gpu"], observed["cublaslt"], observed["zluda"]) == ("Simulated GPU", "20.4.3", False)
    assert report.by_name("used_gpu") == {"opens.py": True, "idle.py": False}
    assert report.log("opens.py") == "GPU-0\n"


def test_zluda_is_known_by_hip_beneath_cuda(project, build, wine):
    build("hipInfo.exe", HIP_INFO)
    build("amdhip64_6.dll", DRIVERS.read_text(), "-shared", "-DHIP")
    uses_hip = "int hipSetDevice(int); int over_hip(void) { return hipSetDevice(0); }"
    hip = ["-x", "none", wine.drive / "windows/system32/amdhip64_6.dll"]
    build("nvcuda.dll", DRIVERS.read_text() + CONTEXT_STATE + uses_hip, "-shared", "-DCUDA", *hip)
    report = run_on(project, cuda="11.8", gpu="Radeon RX 6700|gfx90a")
    assert report.cell["observed"]["zluda"]
    assert report.log("opens.py") == "1\n"
