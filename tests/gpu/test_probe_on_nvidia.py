"""The probe on a real NVIDIA GPU. Run it with a Python that has a CUDA torch; elsewhere it skips, even in CI."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

from repromatrix.stack.demands import visibility
from repromatrix.stack.host import detect_host

PRELUDE = """
import json, os, sys
from repromatrix.incell.probe.gpu_use import uses_gpu
from repromatrix.incell.probe.main import observe
"""
HIDE_TORCH = """
sys.modules["torch"] = None
"""
OBSERVE_ONE_GPU = """
stack = observe(1, None)
print(json.dumps([stack, uses_gpu(os.getpid())]))
"""
USE_AFTER_EACH_STEP = """
used = {}

import torch
used["import"] = uses_gpu(os.getpid())

observe(0, None)
used["probe"] = uses_gpu(os.getpid())

assert torch.cuda.is_available()
used["is_available"] = uses_gpu(os.getpid())

torch.empty(1, device="cuda")
used["allocation"] = uses_gpu(os.getpid())

print(json.dumps(used))
"""


@pytest.fixture(scope="module")
def gpu():
    whole_cards = [gpu for gpu in detect_host().gpus if gpu.vendor == "nvidia" and gpu.mig is None]
    if not whole_cards or not importlib.util.find_spec("torch"):
        pytest.skip("needs torch and an NVIDIA GPU")
    return whole_cards[0]


def run_on(gpu, code):
    """Run code in a process that sees only this GPU, and return the JSON that it prints."""
    environ = {**os.environ, **visibility([gpu], in_container=False)}
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], env=environ, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("with_torch", [True, False], ids=["torch", "libcuda alone"])
def test_the_probe_proves_the_gpu_that_the_host_found(gpu, with_torch):
    code = OBSERVE_ONE_GPU if with_torch else HIDE_TORCH + OBSERVE_ONE_GPU
    stack, used_gpu = run_on(gpu, code)
    assert stack["unusable"] is None
    assert stack["gpus"] == 1
    assert used_gpu is True
    assert (stack["torch"] is not None) == with_torch
    assert stack["gpu"] == gpu.name
    assert stack["arch"] == gpu.arch
    assert stack["driver"] == gpu.driver
    assert not stack["cublas_mixed"]


def test_use_of_the_gpu_starts_at_the_first_allocation(gpu):
    used = run_on(gpu, USE_AFTER_EACH_STEP)
    assert used == {"import": False, "probe": False, "is_available": False, "allocation": True}
