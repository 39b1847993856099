"""`compare` and `doctor --full` on a real NVIDIA GPU of compute capability 8.0 or more. Elsewhere they skip."""

import json
import sys

import pytest
from support.simulated.staging import build_library

MATMUL = """
    import torch

    def test_product(record_property):
        torch.manual_seed(0)
        left, right = torch.randn(2, 1024, 1024, device="cuda")
        product = left @ right
        print((product - left.double() @ right.double()).abs().max().item())
        record_property("product", product)
"""
# It ends with nearly all of its work still queued.
QUEUES_WORK = """
    import os, torch

    size = int(float(os.environ["SIZE"]))
    square = torch.ones(8192, 8192, device="cuda")
    held = [square.clone() for _ in range(4 * size)]
    for _ in range(25 * size):
        square @ square
"""


def compare(project, variable, values, *arguments):
    matrix = {"matrix": {"interpreter": sys.executable, "gpus": 1, "env": {variable: values}}}
    project.write("matrix.yaml", json.dumps(matrix))
    done = project.call("compare", *arguments, "--format=json", expect=1)
    cells = json.loads(done.stdout)["repros"][0]["cells"]
    print(*(cell["detail"] for cell in cells), sep="\n")
    return cells


@pytest.mark.parametrize("by", ["output", "values"])
def test_tf32_differs_and_like_cells_do_not(project, by):
    project.write("test_matmul.py", MATMUL)
    cells = compare(
        project, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", [None, 0, 1], "test_matmul.py", "--by", by, "--repeat=2"
    )
    assert [cell["verdict"] for cell in cells] == ["same", "same", "differs"]


@pytest.mark.parametrize("by", ["time", "memory"])
def test_work_that_is_still_queued_counts(project, by):
    project.write("queues.py", QUEUES_WORK)
    _, double = compare(project, "SIZE", [1, 2], "queues.py", "--by", by, "--repeat=5")
    assert double["verdict"] == "differs"
    assert 1.4 < double["ratio"] < 2.1


def test_the_full_doctor_is_clean_as_installed(project):
    report = project.call("doctor", "--full", expect=0).stdout
    print(report)
    assert "| none |" in report


def test_the_full_doctor_names_the_operators_under_a_simulated_fault(project, tmp_path):
    idle = build_library("returns_status.c", tmp_path / "stub.so", "-DFUNCTION=cublasSgemv_v2", "-DSTATUS=0")
    report = project.call("doctor", "--full", expect=1, LD_PRELOAD=str(idle)).stdout
    print(report)
    assert "addmv" in report.partition("### Operators")[2]
