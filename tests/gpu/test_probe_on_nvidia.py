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
from repromatrix.incell.probe.main import observe
from repromatrix.incell.probe.gpu_use import uses_gpu
"""


@pytest.fixture(scope="module")
def gpu():
    whole = [gpu for gpu in detect_host().gpus if gpu.vendor == "nvidia" and gpu.mig is None]
    if not whole or not importlib.util.find_spec("torch"):
        pytest.skip("needs torch and an NVIDIA GPU")
    return whole[0]


def answer(gpu, code):
    environ = {**os.environ, **visibility([gpu], in_container=False)}
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], env=environ, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("before", ["", "sys.modules['torch'] = None"], ids=["torch", "libcuda alone"])
def test_the_probe_proves_the_gpu_that_the_host_found(gpu, before):
    seen, used = answer(gpu, f"{before}\nprint(json.dumps([observe(1, None), uses_gpu(os.getpid())]))")
    assert (seen["unusable"], seen["gpus"], used, seen["torch"] is None) == (None, 1, True, bool(before))
    assert (seen["gpu"], seen["arch"], seen["driver"]) == (gpu.name, gpu.arch, gpu.driver)
    assert not seen["cublas_mixed"]


def test_use_starts_at_the_first_allocation(gpu):
    steps = ["import torch", "observe(0, None)", "assert torch.cuda.is_available()", "torch.empty(1, device='cuda')"]
    code = f"print(json.dumps([exec(step, globals()) or uses_gpu(os.getpid()) for step in {steps}]))"
    assert answer(gpu, code) == [False, False, False, True]
