"""Pending faults, on a simulated torch and simulated drivers."""

import json
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from support.paths import REPOSITORY
from support.simulated.staging import build_library

from repromatrix.incell.evidence.gpu_fault import pending_gpu_fault

ASSERT = "CUDA error: device-side assert triggered"
PROGRAM = """
import ctypes, json, sys
sys.path.insert(0, sys.argv[1])
from repromatrix.incell.evidence import gpu_drivers
from repromatrix.incell.evidence.gpu_fault import pending_gpu_fault
gpu = ctypes.CDLL(sys.argv[2])
exec(sys.argv[3])
fault = pending_gpu_fault()
print(json.dumps({
    "fault": fault,
    "opened": [index for index in range(3) if gpu.simulated_was_opened(index)],
    "waited_for": [index for index in range(3) if gpu.simulated_waits(index)],
    "references": [gpu.simulated_references(index) for index in range(3)],
    "current": gpu.simulated_current(),
    "hip_calls": gpu.simulated_hip_calls(),
}))
"""


@pytest.fixture(scope="module")
def libcuda(tmp_path_factory):
    return build_library("contexts.c", tmp_path_factory.mktemp("cuda") / "libcuda.so.1")


@pytest.fixture(scope="module")
def libhip(tmp_path_factory):
    return build_library("contexts.c", tmp_path_factory.mktemp("hip") / "libamdhip64.so.6")


def after(code, library):
    command = [sys.executable, "-c", PROGRAM, REPOSITORY / "src", library, code]
    return SimpleNamespace(**json.loads(subprocess.check_output(command)))


def simulate_torch(monkeypatch, opened, errors):
    def synchronize(device):
        if device in errors:
            raise RuntimeError(errors[device])

    cuda = Mock(is_initialized=lambda: bool(opened), device_count=lambda: 3, synchronize=Mock(wraps=synchronize))
    native = SimpleNamespace(_cuda_hasPrimaryContext=opened.__contains__)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, _C=native))
    return cuda


def test_torch_waits_only_for_the_gpus_that_have_a_context(monkeypatch):
    cuda = simulate_torch(monkeypatch, opened=[1, 2], errors={2: f"{ASSERT}\nCUDA kernel errors might be reported"})
    assert pending_gpu_fault() == ASSERT
    assert [call.args for call in cuda.synchronize.call_args_list] == [(1,), (2,)]


def test_torch_that_is_not_initialised_is_left_alone(monkeypatch):
    cuda = simulate_torch(monkeypatch, opened=[], errors={0: ASSERT})
    assert pending_gpu_fault() is None
    cuda.synchronize.assert_not_called()


def test_an_unfinished_graph_capture_is_no_fault(monkeypatch):
    simulate_torch(monkeypatch, opened=[0], errors={0: "CUDA error: operation not permitted when stream is capturing"})
    assert pending_gpu_fault() is None


def test_a_mock_of_torch_has_no_fault(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", Mock(cuda=Mock(), _C=Mock()))
    assert pending_gpu_fault() is None


def test_a_torch_that_can_only_wait_for_the_current_gpu_is_asked_for_that(monkeypatch):
    cuda = SimpleNamespace(is_initialized=lambda: True, synchronize=Mock(side_effect=RuntimeError(ASSERT)))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    assert pending_gpu_fault() == ASSERT


def test_a_driver_that_is_loaded_but_not_started_opens_nothing(libcuda):
    process = after("", libcuda)
    assert (process.fault, process.opened) == (None, [])


def test_the_driver_waits_for_each_open_gpu_and_leaves_all_as_it_was(libcuda):
    process = after("gpu.simulate_open(2); gpu.simulate_open(1)", libcuda)
    assert process.fault is None
    assert process.waited_for == process.opened == [1, 2]
    assert process.references == [0, 1, 1]
    assert process.current == 1


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("gpu.simulate_open(2); gpu.simulate_open(1); gpu.simulate_fault(2, 710)", ASSERT),
        ("gpu.simulate_open(3); gpu.simulate_fault(3, 710)", ASSERT),  # a context that is not a primary one
        ("gpu.simulate_open(0); gpu.simulate_fault(0, 12345)", "CUDA error: code 12345"),
        ("gpu.simulate_open(0); gpu.simulate_fault(0, 709)", None),  # the repro destroyed its context
    ],
)
def test_the_driver_names_a_fault(libcuda, code, fault):
    assert after(code, libcuda).fault == fault


def test_hip_is_not_started_by_a_process_without_a_queue(libhip):
    process = after("", libhip)
    assert (process.fault, process.hip_calls) == (None, 0)


def test_hip_names_a_fault_without_opening_another_gpu(libhip):
    process = after("gpu_drivers.uses_gpu = lambda pid: True; gpu.simulate_open(1); gpu.simulate_fault(1, 710)", libhip)
    assert process.fault == "HIP error: device-side assert triggered"
    assert process.opened == [1]


def test_hip_names_a_fault_that_came_before_it_was_asked(libhip):
    fault = "gpu.simulate_open(1); gpu.simulate_fault(1, 710); gpu.simulate_fault_arriving(1)"
    process = after(f"gpu_drivers.uses_gpu = lambda pid: True; {fault}", libhip)
    assert process.fault == "HIP error: device-side assert triggered"
