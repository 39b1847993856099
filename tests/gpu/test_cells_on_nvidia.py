"""Whole runs on a real NVIDIA GPU. Run them with a Python that has a CUDA torch; elsewhere they skip, even in CI."""

import importlib.util
import sys

import pytest
from support.paths import REPOSITORY
from support.user_project import UserProject

from repromatrix.stack.host import detect_host

SPOILS_THE_CONTEXT = """
    import os, torch

    def total():
        return torch.ones(4, device="cuda").sum().item()

    def test_asserts_on_the_device():
        torch.ones(4, device="cuda")[torch.tensor([9], device="cuda")].item()

    def test_after_the_assert():
        assert total() == 4

    def test_aborts():
        total()
        os.abort()

    def test_after_the_abort():
        assert total() == 4

    def test_on_the_cpu():
        assert torch.ones(4).sum() == 4
"""


@pytest.fixture
def project(tmp_path):
    has_nvidia_gpu = any(gpu.vendor == "nvidia" for gpu in detect_host().gpus)
    if not has_nvidia_gpu or not importlib.util.find_spec("torch"):
        pytest.skip("needs torch and an NVIDIA GPU")
    return UserProject(tmp_path / "project", PYTHONPATH=str(REPOSITORY / "src"))


@pytest.mark.parametrize("isolation", ["fork", "fresh", "xdist"])
def test_a_spoilt_context_hurts_no_other_test(project, isolation):
    project.write("repro/test_gpu.py", SPOILS_THE_CONTEXT)
    report = project.run("--interpreter", sys.executable, "--isolation", isolation, expect=1)
    assert report.outcomes() == {
        "test_asserts_on_the_device": "fail",
        "test_after_the_assert": "pass",
        "test_aborts": "crash",
        "test_after_the_abort": "pass",
        "test_on_the_cpu": "pass",
    }
    assert "device-side assert" in report.by_name("message")["test_asserts_on_the_device"]
    used_gpu = report.by_name("used_gpu")
    assert used_gpu["test_after_the_assert"] is True
    assert used_gpu["test_after_the_abort"] is True
    assert used_gpu["test_on_the_cpu"] is False
