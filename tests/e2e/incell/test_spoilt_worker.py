"""A simulated device-side assert under xdist, with the supervisor driven directly: no host here has a GPU."""

import contextlib
import sys
import threading

from repromatrix.backends.processes import ProcessConnection
from repromatrix.backends.protocol import ENTRY
from repromatrix.incell.wire import JobDefaults, JobKind, Request, Role, Setup
from repromatrix.run.cell.link import Link

SIMULATED_TORCH = """
class cuda:
    spoilt = False

    def is_initialized():
        return True

    def synchronize():
        if cuda.spoilt:
            raise RuntimeError("CUDA error: device-side assert triggered")
"""
TESTS = """
import torch

def test_guilty():
    torch.cuda.spoilt = True
    torch.cuda.synchronize()

def test_next():
    torch.cuda.synchronize()

def test_last():
    torch.cuda.synchronize()
"""
EXPECTED = {
    "test_gpu.py::test_guilty": "fail",
    "test_gpu.py::test_next": "pass",
    "test_gpu.py::test_last": "pass",
}


def setup_with_one_gpu(root):
    defaults = JobDefaults(
        root=str(root),
        gpus=1,
        vendor=None,
        timeout=60,
        memory=2**32,
        pytest_args=[],
        stops_at_failure=False,
        artifacts=[],
        spare_pytest=[],
        checked_packages=[],
        other_folders=[],
        compared_by=None,
        chosen_variables=[],
    )
    return Setup(site_folders=[], own_python=False, environ={}, unset=[], fork=False, left_out=[], jobs=defaults)


def test_the_tests_after_a_device_side_assert_get_a_new_worker(tmp_path):
    (tmp_path / "torch.py").write_text(SIMULATED_TORCH)
    test_file = tmp_path / "test_gpu.py"
    test_file.write_text(TESTS)
    paths = [str(test_file)]
    request = Request(kind=JobKind.XDIST, arguments=paths, paths=paths, tests=list(EXPECTED), workers=1, fork=False)

    connection = ProcessConnection([sys.executable, "-B", str(ENTRY), Role.SUPERVISE], {})
    link = Link(connection, setup_with_one_gpu(tmp_path), threading.Event())
    with contextlib.closing(link):
        reports = [report for report in link.stream(request) if "test" in report]

    outcomes = {report["test"]: report["finding"]["outcome"] for report in reports}
    assert outcomes == EXPECTED
