"""A simulated device-side assert under xdist, with the supervisor driven directly: no host here has a GPU."""

import contextlib
import sys
import threading

from repromatrix.backends.local.backend import ProcessConnection
from repromatrix.backends.protocol import ENTRY
from repromatrix.run.cell.link import Link

SIMULATED_TORCH = """
class cuda:
    spoilt = False
    def is_initialized(): return True
    def synchronize():
        if cuda.spoilt: raise RuntimeError("CUDA error: device-side assert triggered")
"""
TESTS = """
import torch
def test_guilty(): torch.cuda.spoilt = True; torch.cuda.synchronize()
def test_next(): torch.cuda.synchronize()
def test_last(): torch.cuda.synchronize()
"""


def test_the_tests_after_it_get_a_new_worker(tmp_path):
    (tmp_path / "torch.py").write_text(SIMULATED_TORCH)
    (tmp_path / "test_gpu.py").write_text(TESTS)
    limits = {"gpus": 1, "timeout": 60, "memory": 2**32, "start_seconds": 0}
    jobs = {**limits, "root": str(tmp_path), "pytest_args": [], "spare_pytest": [], "keep_tmpdir": False}
    setup = {"site_folders": [], "own_python": False, "environ": {}, "unset": [], "fork": False, "jobs": jobs}
    tests = [f"test_gpu.py::test_{name}" for name in ("guilty", "next", "last")]
    job = {"kind": "xdist", "paths": [str(tmp_path / "test_gpu.py")], "tests": tests, "workers": 1, "fork": False}
    connection = ProcessConnection([sys.executable, "-B", str(ENTRY), "supervise"], {})
    with contextlib.closing(Link(connection, setup, threading.Event())) as link:
        outcomes = {said["test"]: said["finding"]["outcome"] for said in link.stream(job) if "test" in said}
    assert outcomes == dict(zip(tests, ["fail", "pass", "pass"], strict=True))
