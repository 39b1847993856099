import sys

import pynvml
import pytest
from support.simulated.hosts import A10, A100, H100, MI250, RX_7600_XT, RX_7900_XTX, StandInHost, uuid

from repromatrix.stack.host import amd


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return StandInHost(tmp_path, monkeypatch)


def test_no_gpu_is_no_fault(machine):
    machine.on_bus("nvidia", "snd_hda_intel", kind="0x040300").on_bus("nvidia", "vfio-pci").on_bus("amd", "radeon")
    host = machine.detect(CUDA_VISIBLE_DEVICES="0")
    assert (host.gpus, host.driver, host.warnings, host.broken) == ([], None, [], None)


def test_one_gpu(machine):
    host = machine.nvidia(H100, driver="535.104.05").detect()
    [gpu] = host.gpus
    assert (gpu.vendor, gpu.uuid, gpu.name, gpu.arch, gpu.memory) == ("nvidia", uuid(0), H100[0], "sm_90", 40 * 2**30)
    assert (host.driver, host.warnings, host.broken) == ("535.104.05", [], None)


@pytest.mark.parametrize(
    ("listed", "given", "warning"),
    [
        (None, range(8), None),
        ("", [], None),
        ("-1", [], None),
        ("NoDevFiles", [], None),
        ("5, 2", [5, 2], None),
        ("0,2,-1,1", [0, 2], None),
        (f"{uuid(3)},GPU-6a5f", [3, 6], None),
        ("6,7,8,0", [6, 7], "names GPU '8', which is not one of the 8 here"),
        ("1,1,2", [1], "names GPU '1' twice"),
        ("GPU-", [], "names GPU 'GPU-'"),
        ("all", [], "names GPU 'all'"),
        ("9" * 5000, [], "which is not one of"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_callers_list_chooses_among_eight(machine, listed, given, warning):
    host = machine.nvidia(*[A100] * 8).detect(**({} if listed is None else {"CUDA_VISIBLE_DEVICES": listed}))
    assert [gpu.uuid for gpu in host.gpus] == [uuid(index) for index in given]
    assert [warning in said for said in host.warnings] == ([True] if warning else [])


def test_numbers_are_in_doubt_among_unlike_cards(machine):
    machine.nvidia(A10, H100)
    assert "PCI_BUS_ID" in machine.detect(CUDA_VISIBLE_DEVICES="0").warnings[0]
    assert not machine.detect(CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID").warnings


def test_mig_instances_stand_in_for_their_card(machine):
    gpus = machine.nvidia(A100, mig=3).nvidia(A100).detect().gpus
    assert [(gpu.uuid[:3], gpu.index, gpu.mig, gpu.memory >> 30) for gpu in gpus] == [
        *(("MIG", 0, place, 5) for place in range(3)),
        ("GPU", 1, None, 40),
    ]
    assert machine.detect(CUDA_VISIBLE_DEVICES=gpus[1].uuid).gpus == [gpus[1]]
    assert machine.detect(CUDA_VISIBLE_DEVICES="0").gpus == [gpus[0]]
    assert machine.detect(CUDA_VISIBLE_DEVICES=uuid(0)).gpus == [gpus[0]]


def test_mig_mode_without_instances(machine):
    assert "MIG mode and has no instance" in machine.nvidia(A100, mig=0).detect().broken


@pytest.mark.parametrize(
    ("module", "error", "cause"),
    [
        (None, pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, "NVIDIA's driver is not installed"),
        (None, pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "kernel module is not loaded"),
        ("nouveau", pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "nouveau"),
        ("nvidia", pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, "libnvidia-ml.so.1"),
        ("nvidia", pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, "differ in version"),
        ("nvidia", pynvml.NVML_ERROR_NO_PERMISSION, "may not open"),
        ("nvidia", pynvml.NVML_ERROR_UNKNOWN, "Unknown Error"),
        ("nvidia", None, "the driver lists none"),
    ],
)
def test_a_card_that_its_driver_cannot_see(machine, module, error, cause):
    machine.on_bus("nvidia", module).nvml_error = error
    machine.driver = "580.65.06"
    host = machine.detect()
    assert cause in host.broken
    assert (host.gpus, host.broken_vendors) == ([], ("nvidia",))
    assert machine.detect(CUDA_VISIBLE_DEVICES="").broken is None


def test_without_the_nvml_package(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.delitem(sys.modules, "repromatrix.stack.host.nvml", raising=False)
    assert machine.detect().broken is None
    assert "nvidia-ml-py" in machine.on_bus("nvidia", "nvidia").detect().broken


def test_one_card_of_eight_is_lost(machine):
    host = machine.nvidia(*[A100] * 7).nvidia(A100, error=pynvml.NVML_ERROR_GPU_IS_LOST).detect()
    assert len(host.gpus) == 7
    assert "GPU 7 cannot be used: it has fallen off the bus" in host.broken


def test_other_peoples_cards_are_no_fault(machine):
    host = machine.nvidia(A100, error=pynvml.NVML_ERROR_NO_PERMISSION).nvidia(A100).on_bus("nvidia", "nvidia").detect()
    assert ([gpu.uuid for gpu in host.gpus], host.broken) == ([uuid(1)], None)


@pytest.mark.parametrize(("vendor", "module"), [("nvidia", "nvidia"), ("amd", "amdgpu")])
def test_a_container_that_was_given_no_gpu(machine, vendor, module):
    machine.on_bus(vendor, module).write(".dockerenv")
    host = machine.detect()
    assert host.broken is None
    assert "was given none" in host.warnings[0]


def test_a_container_whose_gpu_is_broken(machine):
    machine.nvidia(H100).write(".dockerenv")
    machine.nvml_error = pynvml.NVML_ERROR_UNKNOWN
    host = machine.detect()
    assert "Unknown Error" in host.broken
    assert host.driver == "580.65.06"


def test_wsl2_has_no_card_on_the_bus(machine):
    machine.write("usr/lib/wsl/lib/libnvidia-ml.so.1")
    host = machine.nvidia(A10, driver="560.94", on_bus=False).detect()
    assert (len(host.gpus), host.driver, host.broken) == (1, "560.94", None)
    machine.nvml_error = pynvml.NVML_ERROR_DRIVER_NOT_LOADED
    assert "WSL2" in machine.detect().broken


def test_mixed_amd_cards(machine):
    host = machine.amd(
        RX_7900_XTX, RX_7600_XT, MI250, {"gfx": 90402}, unique_ids=[0xABC, 0, 7, 7], driver="6.8.5"
    ).detect()
    assert [(gpu.name, gpu.arch, gpu.uuid, gpu.render_node) for gpu in host.gpus] == [
        ("AMD Radeon RX 7900 XTX", "gfx1100", "GPU-0000000000000abc", "/dev/dri/renderD128"),
        ("AMD Radeon RX 7600 XT", "gfx1102", "renderD129", "/dev/dri/renderD129"),
        ("AMD Instinct MI250X", "gfx90a", "renderD130", "/dev/dri/renderD130"),
        ("AMD gfx942", "gfx942", "renderD131", "/dev/dri/renderD131"),
    ]
    assert (host.driver, host.broken, host.gpus[0].memory) == ("6.8.5", None, 24 * 2**30)


@pytest.mark.parametrize(
    ("environ", "given", "warns"),
    [
        ({}, list(range(12)), False),
        ({"ROCR_VISIBLE_DEVICES": "10,2"}, [10, 2], False),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000abc3"}, [3], False),
        ({"ROCR_VISIBLE_DEVICES": "4,5,6", "HIP_VISIBLE_DEVICES": "2"}, [6], False),
        ({"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "2"}, [1], False),
        ({"CUDA_VISIBLE_DEVICES": "2"}, [2], False),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, [], True),
        ({"ROCR_VISIBLE_DEVICES": ""}, [], False),
    ],
)
def test_amd_lists_apply_in_layers(machine, environ, given, warns):
    host = machine.amd(*[MI250] * 12).detect(**environ)
    assert ([gpu.index for gpu in host.gpus], bool(host.warnings)) == (given, warns)


def test_a_user_outside_the_render_group(machine, monkeypatch):
    monkeypatch.setattr(amd, "_may_open", lambda device: False)  # root may open anything
    assert "groups render and video" in machine.amd(MI250).detect(SLURM_JOB_ID="7").broken


def test_an_amd_card_without_its_driver_concerns_amd_alone(machine):
    host = machine.nvidia(H100).on_bus("amd", None, kind="0x120000").detect()
    assert "without the amdgpu kernel module" in host.broken
    assert (len(host.gpus), host.driver, host.broken_vendors) == (1, "580.65.06", ("amd",))


def test_a_list_for_nvidia_says_nothing_of_an_integrated_amd_gpu(machine):
    host = machine.nvidia(A10, A10).amd({"gfx": 100306}).detect(CUDA_VISIBLE_DEVICES="1")
    assert ([gpu.uuid for gpu in host.gpus], host.warnings) == ([uuid(1)], [])
