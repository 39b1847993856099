"""The probe in a process of its own, against simulated drivers and libraries."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import real_parts
from support.paths import SIMULATED

from repromatrix import incell
from repromatrix.incell.probe import gpu_use as probe_gpu_use
from repromatrix.incell.probe import swaps as probe_fingerprints
from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.observed import check, digest

SOURCE = SIMULATED / "drivers.c"
OBSERVE = """
import json, sys
sys.path.append(sys.argv[1])
from incell.probe.main import observe
print(json.dumps(observe(int(sys.argv[2]), sys.argv[3] or None)))
"""
TORCH = """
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


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("stand-ins")

    def build(path, *options):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        soname = ".".join(Path(path).name.split(".")[:3])
        command = [real_parts.program("cc"), "-shared", "-fPIC", "-w", SOURCE, f"-Wl,-soname,{soname}", *options]
        subprocess.run([*command, "-o", path], check=True, cwd=root)

    build("driver/libcuda.so.535.54.03", "-DCUDA", "-Wl,-soname,libcuda.so.1")
    (root / "driver/libcuda.so.1").symlink_to("libcuda.so.535.54.03")
    build("rocm/lib/libamdhip64.so", "-DHIP")
    build("rocm/lib/librocblas.so", "-DROCBLAS")
    (root / "rocm/.info").mkdir()
    (root / "rocm/.info/version").write_text("6.0.2-115\n")
    build("site/nvidia/libcublasLt.so.20", "-DCUBLASLT=4")
    link = ["site/nvidia/libcublasLt.so.20", f"-Wl,--disable-new-dtags,-rpath,{root}/site/nvidia"]
    build("site/nvidia/libcublas.so.20", "-DCUBLAS", *link)
    build("other/libcublas.so.20", "-DCUBLAS", "-s", *link)
    (root / "site/torch.py").write_text(TORCH)
    info = root / "site/nvidia_cublas-20.4.3.1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: NVIDIA_cuBLAS\nVersion: 20.4.3.1\n\nName: not this\n")
    files = sorted((root / "site/nvidia").iterdir())
    (info / "RECORD").write_text("".join(f"nvidia/{file.name},sha256=x,{file.stat().st_size}\n" for file in files))
    return root


def observe(gpus=0, vendor="", **variables):
    command = [sys.executable, "-S", "-c", OBSERVE, Path(incell.__file__).parents[1], str(gpus), vendor]
    environ = {name: str(value) for name, value in variables.items()}
    return json.loads(subprocess.run(command, env=environ, capture_output=True, check=True).stdout)


def picked(observed, *names):
    return tuple(observed[name] for name in names)


def test_a_cpu_cell_sees_its_libraries_and_no_driver(built):
    seen = observe(PYTHONPATH=built / "site", LD_LIBRARY_PATH=built / "driver", CUDA="12.4", STAND_IN_INIT=999)
    assert picked(seen, "torch", "build", "gpus", "unusable") == ("2.5.1+cu124", "cu124", 0, None)
    assert picked(seen, "cuda", "rocm", "driver", "gpu", "arch", "libcuda") == (None,) * 6
    assert picked(seen, "cublas", "cublaslt", "packages") == ("20.4.3", "20.4.3", {"nvidia-cublas": "20.4.3.1"})
    found = check(make_cell({"torch": "2.5", "packages.nvidia-cublas": "20.4"}), seen)
    assert (found.errors, found.unconfirmed, found.warnings) == ([], [], [])


def test_a_missing_torch_is_no_fault_and_a_broken_one_is(tmp_path):
    (tmp_path / "torch").mkdir()
    assert picked(observe(PYTHONPATH=tmp_path), "torch", "unusable") == (None, None)
    (tmp_path / "torch/__init__.py").write_text("import sympy")
    said = "torch cannot be imported: ModuleNotFoundError: No module named 'sympy'"
    assert observe(PYTHONPATH=tmp_path)["unusable"] == said


@pytest.mark.parametrize("jit", [0, 223])
def test_nvidia_gpus_without_torch(built, jit):
    seen = observe(2, LD_LIBRARY_PATH=built / "driver", STAND_IN_GPUS=2, STAND_IN_JIT=jit)
    assert picked(seen, "unusable", "gpus", "gpu", "arch") == (None, 2, "Simulated GPU", "sm_86")
    assert picked(seen, "libcuda", "driver_cuda", "zluda") == ("535.54.03", "12.2", False)
    assert seen["devices"][1]["uuid"] == "GPU-01010101-0101-0101-0101-010101010101"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"STAND_IN_INIT": 803}, "CUDA error 803: libcuda 535.54.03 does not match"),
        ({"STAND_IN_INIT": 34}, "is a stub"),
        ({"STAND_IN_GPUS": 0}, "shows this cell no GPU"),
        ({"STAND_IN_ALLOC": 2}, "GPU 0 (Simulated GPU) cannot be used: CUDA error 2: its memory is full"),
        ({"STAND_IN_KERNEL": 719}, "CUDA error 719 from cuCtxSynchronize: simulated fault"),
        ({"STAND_IN_GPUS": 2, "STAND_IN_DEAD_GPU": 1}, "GPU 1 (Simulated GPU) cannot be used: a small kernel ran and"),
    ],
)
def test_an_unusable_gpu_names_its_cause(built, fault, cause):
    assert cause in observe(1, "cuda", LD_LIBRARY_PATH=built / "driver", **fault)["unusable"]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ({}, "torch 2.5.1+cpu is a CPU build"),
        ({"HIP": "6.2.41133-dd7f"}, "torch 2.5.1+rocm6.2 is a ROCm build, not a CUDA one"),
        ({"CUDA": "12.4"}, "torch 2.5.1+cu124 has no kernels for this card (sm_120); it has sm_80 sm_90"),
    ],
)
def test_a_torch_that_does_not_fit_the_gpu(built, build, cause):
    assert cause in observe(1, "cuda", PYTHONPATH=built / "site", LD_LIBRARY_PATH=built / "driver", **build)["unusable"]


def test_mixed_amd_cards_without_torch(built):
    rocm = {"LD_LIBRARY_PATH": built / "rocm/lib", "STAND_IN_GPUS": 2, "ROCR_VISIBLE_DEVICES": "0,1"}
    seen = observe(2, **rocm)
    assert picked(seen, "unusable", "arch", "cuda") == (None, "gfx1102, gfx90a", None)
    assert picked(seen, "rocm", "hip", "rocblas") == ("6.0.2", "6.0.32831", "4.0.0")
    assert "wrong values" in observe(2, STAND_IN_DEAD_GPU=1, **rocm)["unusable"]
    assert "HIP error 100" in observe(2, STAND_IN_INIT=100, **rocm)["unusable"]


def test_zluda_shows_the_card_behind_it(built):
    zluda = {"LD_LIBRARY_PATH": built / "driver", "LD_PRELOAD": built / "rocm/lib/libamdhip64.so"}
    seen = observe(1, "cuda", STAND_IN_NAME="AMD Radeon [ZLUDA]", **zluda)
    assert picked(seen, "zluda", "arch", "libcuda", "unusable") == (True, "gfx90a", None, None)


@pytest.mark.parametrize(
    ("name", "version", "warning"),
    [
        ("libcublas.so.20.1.0.19", "20.1.0", "cuBLAS 20.1.0 and cuBLASLt 20.4.3 differ"),
        ("libcublas.so.20", None, "cuBLAS and cuBLASLt differ"),
    ],
)
def test_a_preloaded_cublas_does_not_pass_for_cublaslts_own(built, tmp_path, name, version, warning):
    seen = observe(PYTHONPATH=built / "site", LD_PRELOAD=shutil.copy(built / "other/libcublas.so.20", tmp_path / name))
    assert picked(seen, "cublas", "cublaslt") == (version, "20.4.3")
    found = check(make_cell({}), seen)
    assert not found.errors
    assert found.warnings[0].startswith(warning)
    assert found.warnings[1].startswith("2 copies of cuBLAS")
    assert "another cuBLAS" in check(make_cell({"packages.nvidia-cublas": "20.4"}), seen).errors[0]


def test_a_copy_of_the_same_cublas_is_no_mismatch(built, tmp_path):
    seen = observe(PYTHONPATH=built / "site", LD_PRELOAD=shutil.copy(built / "site/nvidia/libcublas.so.20", tmp_path))
    assert picked(seen, "cublas", "cublas_mixed") == ("20.4.3", False)


def test_two_stray_libraries_of_one_name_are_two_stacks(built, tmp_path):
    stray = Path(shutil.copy(built / "other/libcublas.so.20", tmp_path))
    first = observe(PYTHONPATH=built / "site", LD_PRELOAD=stray)
    elsewhere = observe(PYTHONPATH=built / "site", LD_PRELOAD=built / "other/libcublas.so.20")
    stray.write_bytes(stray.read_bytes() + b"another build")
    second = observe(PYTHONPATH=built / "site", LD_PRELOAD=stray)
    assert list(first["fingerprints"]) == ["cublas"]
    assert digest(first) == digest(elsewhere) != digest(second)


@pytest.mark.parametrize("place", [0, -1])
def test_a_large_library_is_told_by_either_end(tmp_path, place):
    library, content = tmp_path / "librocblas.so", bytearray(3 * probe_fingerprints.END_BYTES)
    library.write_bytes(content)
    before = probe_fingerprints.fingerprints({"rocblas": str(library)}, set())
    content[place] = 1
    library.write_bytes(content)
    assert probe_fingerprints.fingerprints({"rocblas": str(library)}, set())["rocblas"] != before["rocblas"]


def test_what_gets_a_fingerprint(built, tmp_path):
    def names(*arguments, **variables):
        return set(observe(*arguments, **variables)["fingerprints"])

    driver = {"LD_LIBRARY_PATH": built / "driver"}
    assert names(PYTHONPATH=built / "site") == set()
    assert "libcuda" not in names(1, "cuda", **driver)
    assert "libcuda" in names(1, "cuda", STAND_IN_NAME="AMD Radeon [ZLUDA]", **driver)
    assert names(1, "rocm", LD_LIBRARY_PATH=built / "rocm/lib") == {"hip", "rocblas"}
    assert names(LD_PRELOAD="libm.so.6 typo.so") == {"libm.so.6"}
    assert names(LD_AUDIT=shutil.copy(built / "rocm/lib/librocblas.so", tmp_path / "zluda_ld")) == {"zluda_ld"}


def test_a_library_that_torch_bundles_gets_a_fingerprint_once_it_is_written_over(built, tmp_path):
    site = Path(shutil.copytree(built / "site", tmp_path / "site"))
    info = next(site.glob("*.dist-info")).rename(site / "torch-2.5.1.dist-info")
    (info / "METADATA").write_text("Name: torch\nVersion: 2.5.1\n")
    assert "cublas" not in observe(PYTHONPATH=site)["fingerprints"]
    with (site / "nvidia/libcublas.so.20").open("ab") as library:
        library.write(b"another build")
    assert "cublas" in observe(PYTHONPATH=site)["fingerprints"]


@pytest.mark.parametrize(("variable", "path"), [("LD_PRELOAD", "typo.so"), ("LD_LIBRARY_PATH", "other")])
def test_a_swap_that_had_no_effect_is_an_error(built, variable, path):
    seen = observe(PYTHONPATH=built / "site", **{variable: built / path})
    assert variable in check(make_cell({f"env.{variable}": str(built / path)}), seen).errors[0]


@pytest.mark.parametrize(
    ("mapping", "is_use"),
    [
        ("00000000 00:05 12 /dev/nvidiactl", False),
        ("00000000 00:05 13 /dev/nvidia0", False),
        ("205000000 00:05 14 /dev/nvidia-uvm", True),
        ("8000000000000000 00:05 15 /dev/kfd", False),
        ("c1d3c00000000000 00:05 15 /dev/kfd", True),
    ],
)
def test_use_of_a_gpu_is_a_context_or_a_queue(monkeypatch, mapping, is_use):
    assert not probe_gpu_use.uses_gpu(os.getpid())
    monkeypatch.setattr(probe_gpu_use, "read_text", lambda path: f"7f00-7f10 rw-s {mapping}\n")
    assert probe_gpu_use.uses_gpu(1) is is_use
