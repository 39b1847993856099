from pathlib import Path

import pytest

from repromatrix.backends.apptainer import backend
from repromatrix.backends.protocol import Access
from repromatrix.matrix.settings import Settings
from repromatrix.stack.demands import visibility
from repromatrix.stack.host import Gpu

RUNTIME = backend.ApptainerRuntime(Settings(), Path("image.sif"), None)


@pytest.mark.parametrize(("vendors", "options"), [([], []), (["nvidia"] * 2, ["--nv"]), (["amd"], ["--rocm"])])
def test_only_a_gpu_cell_gets_the_gpus(monkeypatch, tmp_path, vendors, options):
    monkeypatch.setattr(backend, "program", lambda: "apptainer")
    simulated = [Gpu(vendor, "GPU-1", "simulated", "") for vendor in vendors]
    command = RUNTIME.command(["supervise"], Access(gpus=simulated), tmp_path)
    assert [word for word in command[: command.index("image.sif")] if word in ("--nv", "--rocm")] == options


def test_amd_cards_keep_the_hosts_numbers():
    third = Gpu("amd", "renderD130", "simulated", "gfx90a", index=2)
    assert visibility([third], in_container=RUNTIME.renumbers_gpus)["ROCR_VISIBLE_DEVICES"] == "2"
