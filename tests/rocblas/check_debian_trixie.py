"""The rocBLAS bindings against the real library, Debian trixie's librocblas0, in a container with no GPU.

It needs mmdebstrap, Docker and about 3 GB, so its name keeps it out of the default run: give pytest this file's path.
"""

import signal
import subprocess
import uuid

import pytest
from support.paths import REPOSITORY
from support.real_parts import program

REPROS = ["repro/test_rocblas_gemm_sweep.py", "repro/test_rocblas_initialize.py"]


@pytest.fixture(scope="module")
def image():
    docker = program("docker")
    tag = f"repromatrix-rocblas-check:{uuid.uuid4().hex[:8]}"
    bootstrap = [program("mmdebstrap"), "--variant=essential", "--include=librocblas0,python3-pytest", "trixie", "-"]
    try:
        with subprocess.Popen(bootstrap, stdout=subprocess.PIPE) as mmdebstrap:
            subprocess.run([docker, "import", "-", tag], stdin=mmdebstrap.stdout, check=True)
        assert mmdebstrap.returncode == 0, "mmdebstrap failed"
        yield tag
    finally:
        subprocess.run([docker, "image", "rm", "--force", tag], check=False)


def run_python(image, *arguments, variables=()):
    options = [
        "--rm",
        "--init",
        "--network=none",
        "--ulimit=core=0",
        "--workdir=/project",
        f"--mount=type=bind,source={REPOSITORY},target=/project,readonly",
        "--env=PYTHONPATH=/project/repro",
    ]
    options += [f"--env={variable}" for variable in variables]
    command = ["docker", "run", *options, image, "python3", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def run_with_rocblas(image, code):
    return run_python(image, "-c", f"from _rocblas import RocBlas\nrocblas = RocBlas()\n{code}")


def test_the_version_is_read_and_no_gpu_is_counted(image):
    process = run_with_rocblas(image, "print(rocblas.version(), rocblas.hip.device_count(), rocblas.status_name(11))")
    assert process.stdout == "(2, 47, 0) 0 rocblas_status_invalid_value\n", process.stderr


def test_the_gemm_calls_reach_the_library(image):
    code = """
from ctypes import c_double
from types import SimpleNamespace
from _sweep import PYFR

rocblas.handle = lambda: None
operands = SimpleNamespace(gemm=PYFR, a=None, b=None, c=None, alpha=c_double(1), beta=c_double(0))
print(rocblas.multiply(operands, 0))
rocblas.solutions(operands)
"""
    process = run_with_rocblas(image, code)
    assert process.stdout == "rocblas_status_invalid_handle\n", process.stderr
    assert "rocblas_gemm_ex_get_solutions returned rocblas_status_invalid_handle" in process.stderr


def test_the_repros_say_no_gpu_where_initialize_would_abort(image):
    unguarded = run_with_rocblas(image, "rocblas.initialize()")
    assert unguarded.returncode == 128 + signal.SIGABRT

    # As in a cell, so that nothing but the bindings' own check stands before the library.
    arguments = ["-m", "pytest", "-p", "no:cacheprovider", *REPROS]
    process = run_python(image, *arguments, variables=["REPROMATRIX_CELL=check"])
    assert process.returncode == 0, process.stdout + process.stderr
    reasons = [line for line in process.stdout.splitlines() if line.startswith("SKIPPED")]
    assert reasons, process.stdout
    for reason in reasons:
        assert reason.endswith("rocBLAS 2.47.0 sees no GPU"), process.stdout
    assert "passed" not in process.stdout
