"""What the probe says of libraries that were swapped in, against simulated ones."""

import shutil
from pathlib import Path

import pytest

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.observed import check, digest


@pytest.mark.parametrize(
    ("file_name", "version", "warning"),
    [
        ("libcublas.so.20.1.0.19", "20.1.0", "cuBLAS 20.1.0 and cuBLASLt 20.4.3 differ"),
        ("libcublas.so.20", None, "cuBLAS and cuBLASLt differ"),
    ],
)
def test_a_preloaded_cublas_does_not_pass_for_cublaslts_own(observe, simulated, tmp_path, file_name, version, warning):
    stray = shutil.copy(simulated / "other/libcublas.so.20", tmp_path / file_name)
    stack = observe(PYTHONPATH=simulated / "site", LD_PRELOAD=stray)
    assert stack["cublas"] == version
    assert stack["cublaslt"] == "20.4.3"

    unpinned = check(make_cell({}), stack)
    assert not unpinned.errors
    assert unpinned.warnings[0].startswith(warning)
    assert unpinned.warnings[1].startswith("2 copies of cuBLAS")

    pinned = check(make_cell({"packages.nvidia-cublas": "20.4"}), stack)
    assert "another cuBLAS" in pinned.errors[0]


def test_a_copy_of_the_same_cublas_is_no_mismatch(observe, simulated, tmp_path):
    copy = shutil.copy(simulated / "site/nvidia/libcublas.so.20", tmp_path)
    stack = observe(PYTHONPATH=simulated / "site", LD_PRELOAD=copy)
    assert stack["cublas"] == "20.4.3"
    assert stack["cublas_mixed"] is False


def test_two_stray_libraries_of_one_name_are_two_stacks(observe, simulated, tmp_path):
    site = simulated / "site"
    original = simulated / "other/libcublas.so.20"
    stray = Path(shutil.copy(original, tmp_path))
    first_build = observe(PYTHONPATH=site, LD_PRELOAD=stray)
    first_build_elsewhere = observe(PYTHONPATH=site, LD_PRELOAD=original)
    stray.write_bytes(stray.read_bytes() + b"another build")
    second_build = observe(PYTHONPATH=site, LD_PRELOAD=stray)

    assert list(first_build["fingerprints"]) == ["cublas"]
    assert digest(first_build) == digest(first_build_elsewhere)
    assert digest(first_build) != digest(second_build)


def test_a_packages_own_libraries_get_no_fingerprint(observe, simulated):
    stack = observe(PYTHONPATH=simulated / "site")
    assert stack["fingerprints"] == {}


def test_zludas_libcuda_gets_a_fingerprint_and_nvidias_does_not(observe, simulated):
    nvidia = observe(1, "cuda", LD_LIBRARY_PATH=simulated / "driver")
    zluda = observe(1, "cuda", LD_LIBRARY_PATH=simulated / "driver", STAND_IN_NAME="AMD Radeon [ZLUDA]")
    assert "libcuda" not in nvidia["fingerprints"]
    assert "libcuda" in zluda["fingerprints"]


def test_a_rocm_installations_libraries_get_fingerprints(observe, simulated):
    stack = observe(1, "rocm", LD_LIBRARY_PATH=simulated / "rocm/lib")
    assert set(stack["fingerprints"]) == {"hip", "rocblas"}


def test_any_library_that_was_really_preloaded_gets_a_fingerprint(observe):
    stack = observe(LD_PRELOAD="libm.so.6 typo.so")
    assert set(stack["fingerprints"]) == {"libm.so.6"}


def test_an_audit_library_gets_a_fingerprint(observe, simulated, tmp_path):
    auditor = shutil.copy(simulated / "rocm/lib/librocblas.so", tmp_path / "zluda_ld")
    stack = observe(LD_AUDIT=auditor)
    assert set(stack["fingerprints"]) == {"zluda_ld"}


def test_a_library_that_torch_bundles_gets_a_fingerprint_once_it_is_written_over(observe, simulated, tmp_path):
    site = Path(shutil.copytree(simulated / "site", tmp_path / "site"))
    [cublas_info] = site.glob("*.dist-info")
    torch_info = cublas_info.rename(site / "torch-2.5.1.dist-info")
    (torch_info / "METADATA").write_text("Name: torch\nVersion: 2.5.1\n")
    assert "cublas" not in observe(PYTHONPATH=site)["fingerprints"]

    with (site / "nvidia/libcublas.so.20").open("ab") as library:
        library.write(b"another build")
    assert "cublas" in observe(PYTHONPATH=site)["fingerprints"]


@pytest.mark.parametrize(("variable", "path"), [("LD_PRELOAD", "typo.so"), ("LD_LIBRARY_PATH", "other")])
def test_a_swap_that_had_no_effect_is_an_error(observe, simulated, variable, path):
    value = str(simulated / path)
    stack = observe(PYTHONPATH=simulated / "site", **{variable: value})
    checked = check(make_cell({f"env.{variable}": value}), stack)
    assert variable in checked.errors[0]
