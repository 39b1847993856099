"""The command that starts a cell in Apptainer."""

from pathlib import Path

import pytest

from repromatrix.backends.apptainer import runtime
from repromatrix.backends.protocol import Access
from repromatrix.incell.wire import Role
from repromatrix.matrix.settings import Settings
from repromatrix.stack.demands import visibility
from repromatrix.stack.host import Gpu, Vendor

RUNTIME = runtime.ApptainerRuntime(Settings(), sif=Path("image.sif"), image=None)


@pytest.mark.parametrize(
    ("vendors", "expected"),
    [
        ([], []),
        ([Vendor.NVIDIA, Vendor.NVIDIA], ["--nv"]),
        ([Vendor.AMD], ["--rocm"]),
    ],
)
def test_only_a_gpu_cell_gets_the_gpus(monkeypatch, tmp_path, vendors, expected):
    monkeypatch.setattr(runtime, "find_apptainer", lambda: "apptainer")
    gpus = [Gpu(vendor, uuid="GPU-1", name="simulated", arch="") for vendor in vendors]

    command = RUNTIME.command([Role.SUPERVISE], Access(gpus=gpus), tmp_path)

    options = command[: command.index("image.sif")]
    assert [option for option in options if option in ("--nv", "--rocm")] == expected


def test_amd_cards_keep_the_hosts_numbers():
    third_card = Gpu(Vendor.AMD, uuid="renderD130", name="simulated", arch="gfx90a", index=2)
    variables = visibility([third_card], in_container=RUNTIME.renumbers_gpus)
    assert variables["ROCR_VISIBLE_DEVICES"] == "2"
