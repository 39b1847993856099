import os

import pytest

from repromatrix.incell.probe import gpu_use


def test_a_process_that_maps_no_device_does_not_use_a_gpu():
    assert not gpu_use.uses_gpu(os.getpid())


@pytest.mark.parametrize(
    ("mapping", "is_use"),
    [
        ("00000000 00:05 12 /dev/nvidiactl", False),
        ("00000000 00:05 13 /dev/nvidia0", False),
        ("205000000 00:05 14 /dev/nvidia-uvm", True),
        ("8000000000000000 00:05 15 /dev/kfd", False),
        ("c1d3c00000000000 00:05 15 /dev/kfd", True),
    ],
)
def test_use_of_a_gpu_is_a_context_or_a_queue(monkeypatch, mapping, is_use):
    monkeypatch.setattr(gpu_use, "read_text", lambda path: f"7f00-7f10 rw-s {mapping}\n")
    assert gpu_use.uses_gpu(1) is is_use
