"""matrix.yaml and known-issues.yaml, as shipped."""

import ast
import json
import re

import pytest
from support.paths import REPOSITORY, SAMPLES_FOLDER

from repromatrix.errors import CellUnavailable
from repromatrix.matrix.file.load import load_matrix
from repromatrix.results.known_issues import load_known_issues
from repromatrix.stack.builds import why_no_build
from repromatrix.stack.demands import eligible_gpus
from repromatrix.stack.host import Gpu, Host

CELLS = load_matrix(REPOSITORY / "matrix.yaml", environ={}).cells
KNOWN_ISSUES = load_known_issues(REPOSITORY / "known-issues.yaml").entries
# Each bundled CPU repro, and the sample of the same bug whose outcomes were measured.
SAMPLES = {
    "repro/sliding_window_nan.py": "mha_sliding_window_nan.py",
    "repro/padding_row_nan.py": "sdpa_padding_row_nan.py",
    "repro/default_device.py": "default_device_context.py",
    "repro/load_checkpoint.py": "load_namespace_argparse.py",
}
END_OF_TEST_NAME = re.compile(r"[*[]")
ARGUMENT_WITH_DEFAULT = re.compile(r"^ARG (\w+)=\S", re.MULTILINE)
NOT_IN_ARGUMENT_NAMES = re.compile(r"\W")


@pytest.mark.parametrize("repro", SAMPLES)
def test_a_cpu_regression_is_known_exactly_where_it_was_measured_to_fail(repro):
    outcomes = json.loads((SAMPLES_FOLDER / "bugs/outcomes.json").read_text())
    outcome_by_torch = outcomes[SAMPLES[repro]]
    for torch, outcome in outcome_by_torch.items():
        stack = {"torch": f"{torch}+cpu"}
        is_known = any(issue.applies(repro, stack) for issue in KNOWN_ISSUES)
        assert is_known == (outcome == "fail"), torch

    cpu_releases = [cell.get("torch") for cell in CELLS if not cell.gpus]
    assert {outcome_by_torch[torch] for torch in cpu_releases} == {"pass", "fail"}


def test_every_known_issue_has_a_link_and_a_workaround():
    for issue in KNOWN_ISSUES:
        assert issue.link, issue.id
        assert issue.workaround, issue.id


def test_every_known_issue_names_repros_that_exist():
    for issue in KNOWN_ISSUES:
        for repro in issue.repros:
            file, _, test = repro.partition("::")
            source = (REPOSITORY / file).read_text()
            if test:
                function, *_ = END_OF_TEST_NAME.split(test)
                assert f"def {function}" in source, repro


def known_as(repro, message, **stack):
    """Return the ids of the known issues that explain this failure."""
    ids = []
    for issue in KNOWN_ISSUES:
        if issue.applies(f"repro/{repro}", stack) and issue.describes(message):
            ids.append(issue.id)
    return ids


def test_a_known_refusal_does_not_cover_for_a_wrong_product():
    case = "test_rocblas_gemm_sweep.py::test_listed_solutions[float64-768x16x16-NN]"
    start = "AssertionError: 2 of 4 solutions failed: "
    refused = "refused with rocblas_status_invalid_value: -3, 12"
    assert known_as(case, start + refused, rocblas="4.0.0") == ["rocblas-refuses-listed-solution"]
    assert known_as(case, start + refused, rocblas="4.2.1") == []
    assert known_as(case, f"{start}wrong product: 7; {refused}", rocblas="4.0.0") == []


def test_the_control_with_small_kernel_parameters_is_never_a_known_failure():
    message = "RuntimeError: cuLaunchKernel returned 801: operation not supported"
    assert known_as("test_large_kernel_parameters.py::test_over_4_kb[8192]", message, driver="525.60.13")
    assert not known_as("test_large_kernel_parameters.py::test_under_4_kb", message, driver="525.60.13")


def test_the_workaround_for_mixed_cards_is_never_a_known_failure():
    test = "test_rocblas_initialize.py::test_mixed_architectures"
    stack = {"rocblas": "3.1.0", "gpus": "2"}
    assert known_as(f"{test}[never]", "wrong product on device 0", **stack)
    assert not known_as(f"{test}[below-4]", "wrong product on device 0", **stack)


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
def test_a_common_host_runs_only_the_gpu_cells_that_name_no_model(vendor, name, arch, driver):
    gpus = [Gpu(vendor=vendor, uuid=uuid, name=name, arch=arch, memory=2**34) for uuid in ("GPU-0", "GPU-1")]
    host = Host(gpus=gpus, driver=driver)
    runnable = [cell for cell in CELLS if can_run(cell, host)]
    assert [cell.gpus for cell in runnable] == [1, 2]
    assert [cell.get("gpu") for cell in runnable] == [None, None]


def test_each_image_takes_the_axes_of_its_cells_and_has_defaults():
    cells = [cell for cell in CELLS if cell.get("image")]
    assert cells
    for cell in cells:
        dockerfile = (REPOSITORY / cell.get("image")).read_text()
        arguments = ARGUMENT_WITH_DEFAULT.findall(dockerfile)
        for axis in set(cell.declared) - {"image", "driver", "gpu", "gpus"}:
            assert NOT_IN_ARGUMENT_NAMES.sub("_", axis).upper() in arguments


def imported_modules(source):
    """Return the module of each top-level import, in order."""
    modules = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            modules.append(node.module)
        elif isinstance(node, ast.Import):
            modules.append(node.names[0].name)
    return modules


def test_a_repro_that_imports_torch_declares_it_and_imports_it_before_any_helper():
    for path in REPOSITORY.glob("repro/[!_]*.py"):
        source = path.read_text()
        modules = imported_modules(source)
        if "torch" not in modules:
            continue
        assert source.startswith("# repromatrix: needs torch"), path
        before_torch = modules[: modules.index("torch")]
        assert not any(module.startswith("_") for module in before_torch), path
