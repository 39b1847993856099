"""matrix.yaml and known-issues.yaml, as shipped."""

import ast
import json
import re

import pytest
from support.paths import REPOSITORY

from repromatrix.errors import CellUnavailable
from repromatrix.matrix.file.load import load_matrix
from repromatrix.results.known_issues import load_known_issues
from repromatrix.stack.builds import why_no_build
from repromatrix.stack.demands import eligible_gpus
from repromatrix.stack.host import Gpu, Host

ROOT = REPOSITORY
CELLS = load_matrix(ROOT / "matrix.yaml", environ={}).cells
KNOWN = load_known_issues(ROOT / "known-issues.yaml").entries
SAMPLES = {
    "repro/sliding_window_nan.py": "mha_sliding_window_nan.py",
    "repro/padding_row_nan.py": "sdpa_padding_row_nan.py",
    "repro/default_device.py": "default_device_context.py",
    "repro/load_checkpoint.py": "load_namespace_argparse.py",
}


@pytest.mark.parametrize("repro", SAMPLES)
def test_a_cpu_regression_is_known_exactly_where_it_was_measured_to_fail(repro):
    measured = json.loads((ROOT / "tests/samples/bugs/outcomes.json").read_text())[SAMPLES[repro]]
    known = {torch: any(entry.applies(repro, {"torch": f"{torch}+cpu"}) for entry in KNOWN) for torch in measured}
    assert known == {torch: outcome == "fail" for torch, outcome in measured.items()}
    assert {measured[cell.get("torch")] for cell in CELLS if not cell.gpus} == {"pass", "fail"}


def test_every_known_issue_names_repros_that_exist():
    for entry in KNOWN:
        assert entry.link and entry.workaround
        for repro in entry.repros:
            file, _, test = repro.partition("::")
            source = (ROOT / file).read_text()
            assert not test or f"def {re.split(r'[*[]', test)[0]}" in source, repro


def known_as(repro, message, **fields):
    return [entry.id for entry in KNOWN if entry.applies(f"repro/{repro}", fields) and entry.describes(message)]


def test_a_known_refusal_does_not_cover_for_a_wrong_product():
    case = "test_rocblas_gemm_sweep.py::test_listed_solutions[float64-768x16x16-NN]"
    start, refused = "AssertionError: 2 of 4 solutions failed: ", "refused with rocblas_status_invalid_value: -3, 12"
    assert known_as(case, start + refused, rocblas="4.0.0") == ["rocblas-refuses-listed-solution"]
    assert known_as(case, start + refused, rocblas="4.2.1") == []
    assert known_as(case, f"{start}wrong product: 7; {refused}", rocblas="4.0.0") == []


def test_the_controls_are_never_known_failures():
    message = "RuntimeError: cuLaunchKernel returned 801: operation not supported"
    assert known_as("test_large_kernel_parameters.py::test_over_4_kb[8192]", message, driver="525.60.13")
    assert not known_as("test_large_kernel_parameters.py::test_under_4_kb", message, driver="525.60.13")
    case, stack = "test_rocblas_initialize.py::test_mixed_architectures", {"rocblas": "3.1.0", "gpus": "2"}
    assert known_as(f"{case}[never]", "wrong product on device 0", **stack)
    assert not known_as(f"{case}[below-4]", "wrong product on device 0", **stack)


def can_run(cell, host):
    try:
        return bool(eligible_gpus(cell, host)) and not why_no_build(cell)
    except CellUnavailable:
        return False


@pytest.mark.parametrize(
    ("vendor", "name", "arch", "driver"),
    [
        ("nvidia", "Tesla V100-SXM2-16GB", "sm_70", "535.104.05"),
        ("nvidia", "NVIDIA A10", "sm_86", "525.60.13"),
        ("nvidia", "NVIDIA H100 80GB HBM3", "sm_90", "580.65.06"),
        ("nvidia", "NVIDIA GeForce RTX 5090", "sm_120", "570.26"),
        ("amd", "AMD Instinct MI300X", "gfx942", "6.10.5"),
        ("amd", "AMD Radeon RX 6800", "gfx1030", None),
    ],
)
def test_other_hosts_run_the_current_cells_and_no_reporters_stack(vendor, name, arch, driver):
    gpus = [Gpu(vendor=vendor, uuid=f"GPU-{index}", name=name, arch=arch, memory=2**34) for index in range(2)]
    runnable = [cell for cell in CELLS if can_run(cell, Host(gpus=gpus, driver=driver))]
    assert [(cell.gpus, cell.get("gpu")) for cell in runnable] == [(1, None), (2, None)]


def test_each_image_takes_the_axes_of_its_cells_and_has_defaults():
    cells = [cell for cell in CELLS if cell.get("image")]
    assert cells
    for cell in cells:
        arguments = re.findall(r"^ARG (\w+)=\S", (ROOT / cell.get("image")).read_text(), re.MULTILINE)
        axes = set(cell.declared) - {"image", "driver", "gpu", "gpus"}
        assert {re.sub(r"\W", "_", axis).upper() for axis in axes} <= set(arguments)


def test_a_file_that_imports_torch_declares_it_and_imports_it_first():
    for path in ROOT.glob("repro/[!_]*.py"):
        source = path.read_text()
        imports = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        names = [getattr(node, "module", None) or node.names[0].name for node in imports]
        if "torch" in names:
            assert source.startswith("# repromatrix: needs torch"), path
            assert not any(name.startswith("_") for name in names[: names.index("torch")]), path
