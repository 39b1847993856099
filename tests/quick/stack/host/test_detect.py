import sys

import pynvml
import pytest
from support.simulated.hosts import A10, A100, GIB, H100, MI250, RX_7600_XT, RX_7900_XTX, StandInHost, uuid

from repromatrix.stack.host import amd


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return StandInHost(tmp_path, monkeypatch)


def test_no_gpu_is_no_fault(machine):
    machine.on_bus("nvidia", "snd_hda_intel", kind="0x040300")
    machine.on_bus("nvidia", "vfio-pci")
    machine.on_bus("amd", "radeon")
    host = machine.detect(CUDA_VISIBLE_DEVICES="0")
    assert host.gpus == []
    assert host.driver is None
    assert host.warnings == []
    assert host.broken is None


def test_an_nvidia_gpu_is_described_as_nvml_lists_it(machine):
    host = machine.nvidia(H100, driver="535.104.05").detect()
    [gpu] = host.gpus
    assert gpu.vendor == "nvidia"
    assert gpu.uuid == uuid(0)
    assert gpu.name == H100.name
    assert gpu.arch == "sm_90"
    assert gpu.memory == 40 * GIB
    assert host.driver == "535.104.05"
    assert host.warnings == []
    assert host.broken is None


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
    machine.nvidia(*[A100] * 8)
    environ = {} if listed is None else {"CUDA_VISIBLE_DEVICES": listed}
    host = machine.detect(**environ)
    assert [gpu.uuid for gpu in host.gpus] == [uuid(index) for index in given]
    if warning:
        [only_warning] = host.warnings
        assert warning in only_warning
    else:
        assert host.warnings == []


def test_a_list_of_numbers_gets_a_warning_when_the_cards_differ(machine):
    machine.nvidia(A10, H100)
    assert "PCI_BUS_ID" in machine.detect(CUDA_VISIBLE_DEVICES="0").warnings[0]
    assert not machine.detect(CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID").warnings


def test_mig_instances_stand_in_for_their_card(machine):
    machine.nvidia(A100, mig=3)
    machine.nvidia(A100)
    gpus = machine.detect().gpus
    assert [(gpu.uuid[:3], gpu.index, gpu.mig, gpu.memory // GIB) for gpu in gpus] == [
        ("MIG", 0, 0, 5),
        ("MIG", 0, 1, 5),
        ("MIG", 0, 2, 5),
        ("GPU", 1, None, 40),
    ]
    assert machine.detect(CUDA_VISIBLE_DEVICES=gpus[1].uuid).gpus == [gpus[1]]
    assert machine.detect(CUDA_VISIBLE_DEVICES="0").gpus == [gpus[0]]
    assert machine.detect(CUDA_VISIBLE_DEVICES=uuid(0)).gpus == [gpus[0]]


def test_mig_mode_without_instances_is_a_fault(machine):
    machine.nvidia(A100, mig=0)
    assert "MIG mode and has no instance" in machine.detect().broken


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
def test_a_card_that_its_driver_cannot_see_is_a_fault_with_a_cause(machine, module, error, cause):
    machine.on_bus("nvidia", module)
    machine.nvml_error = error
    machine.driver = "580.65.06"
    host = machine.detect()
    assert cause in host.broken
    assert host.gpus == []
    assert host.broken_vendors == ("nvidia",)
    assert machine.detect(CUDA_VISIBLE_DEVICES="").broken is None


def test_a_missing_nvml_package_is_a_fault_only_beside_a_card(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.delitem(sys.modules, "repromatrix.stack.host.nvml", raising=False)
    assert machine.detect().broken is None
    machine.on_bus("nvidia", "nvidia")
    assert "nvidia-ml-py" in machine.detect().broken


def test_a_lost_card_is_named_and_the_others_are_kept(machine):
    machine.nvidia(*[A100] * 7)
    machine.nvidia(A100, error=pynvml.NVML_ERROR_GPU_IS_LOST)
    host = machine.detect()
    assert len(host.gpus) == 7
    assert "GPU 7 cannot be used: it has fallen off the bus" in host.broken


def test_other_peoples_cards_are_no_fault(machine):
    machine.nvidia(A100, error=pynvml.NVML_ERROR_NO_PERMISSION)
    machine.nvidia(A100)
    machine.on_bus("nvidia", "nvidia")
    host = machine.detect()
    assert [gpu.uuid for gpu in host.gpus] == [uuid(1)]
    assert host.broken is None


@pytest.mark.parametrize(("vendor", "module"), [("nvidia", "nvidia"), ("amd", "amdgpu")])
def test_a_container_that_was_given_no_gpu_gets_only_a_warning(machine, vendor, module):
    machine.on_bus(vendor, module)
    machine.write(".dockerenv")
    host = machine.detect()
    assert host.broken is None
    assert "was given none" in host.warnings[0]


def test_a_broken_gpu_is_a_fault_in_a_container_too(machine):
    machine.nvidia(H100)
    machine.write(".dockerenv")
    machine.nvml_error = pynvml.NVML_ERROR_UNKNOWN
    host = machine.detect()
    assert "Unknown Error" in host.broken
    assert host.driver == "580.65.06"


def test_wsl2_is_detected_though_it_has_no_card_on_the_bus(machine):
    machine.write("usr/lib/wsl/lib/libnvidia-ml.so.1")
    host = machine.nvidia(A10, driver="560.94", on_bus=False).detect()
    assert len(host.gpus) == 1
    assert host.driver == "560.94"
    assert host.broken is None
    machine.nvml_error = pynvml.NVML_ERROR_DRIVER_NOT_LOADED
    assert "WSL2" in machine.detect().broken


def test_each_amd_card_gets_a_name_an_architecture_and_an_id(machine):
    nameless = {"gfx": 90402}
    machine.amd(RX_7900_XTX, RX_7600_XT, MI250, nameless, unique_ids=[0xABC, 0, 7, 7], driver="6.8.5")
    host = machine.detect()
    assert [(gpu.name, gpu.arch, gpu.uuid, gpu.render_node) for gpu in host.gpus] == [
        ("AMD Radeon RX 7900 XTX", "gfx1100", "GPU-0000000000000abc", "/dev/dri/renderD128"),
        ("AMD Radeon RX 7600 XT", "gfx1102", "renderD129", "/dev/dri/renderD129"),
        ("AMD Instinct MI250X", "gfx90a", "renderD130", "/dev/dri/renderD130"),
        ("AMD gfx942", "gfx942", "renderD131", "/dev/dri/renderD131"),
    ]
    assert host.driver == "6.8.5"
    assert host.broken is None
    assert host.gpus[0].memory == 24 * GIB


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
        ({"ROCR_VISIBLE_DEVICES": "2, gpu-000000000000ABC3"}, [2, 3], False),
        ({"ROCR_VISIBLE_DEVICES": "1,1,2"}, [1], True),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "2"}, [], False),
        ({"HIP_VISIBLE_DEVICES": "1,1,2"}, [1, 2], False),
        ({"CUDA_VISIBLE_DEVICES": "1,1,2"}, [1, 2], False),
        ({"HIP_VISIBLE_DEVICES": "1, 2"}, [1], True),
        ({"HIP_VISIBLE_DEVICES": "01"}, [], True),
        ({"HIP_VISIBLE_DEVICES": "GPU-000000000000abc3,1,"}, [3, 1], False),
    ],
)
def test_amd_lists_apply_in_layers(machine, environ, given, warns):
    host = machine.amd(*[MI250] * 12).detect(**environ)
    assert [gpu.index for gpu in host.gpus] == given
    assert bool(host.warnings) == warns


def test_a_user_outside_the_render_group_is_told_to_join_it(machine, monkeypatch):
    monkeypatch.setattr(amd, "_may_open", lambda device: False)  # root may open anything
    machine.amd(MI250)
    assert "groups render and video" in machine.detect(SLURM_JOB_ID="7").broken


def test_an_amd_card_without_its_driver_concerns_amd_alone(machine):
    machine.nvidia(H100)
    machine.on_bus("amd", None, kind="0x120000")
    host = machine.detect()
    assert "without the amdgpu kernel module" in host.broken
    assert len(host.gpus) == 1
    assert host.driver == "580.65.06"
    assert host.broken_vendors == ("amd",)


def test_a_list_for_nvidia_says_nothing_of_an_integrated_amd_gpu(machine):
    machine.nvidia(A10, A10)
    machine.amd({"gfx": 100306})
    host = machine.detect(CUDA_VISIBLE_DEVICES="1")
    assert [gpu.uuid for gpu in host.gpus] == [uuid(1)]
    assert host.warnings == []


def test_cuda_numbers_only_the_cards_that_it_can_open(machine):
    machine.nvidia(A100, A100, error=pynvml.NVML_ERROR_NO_PERMISSION)
    machine.nvidia(A100, A100)
    host = machine.detect(CUDA_VISIBLE_DEVICES="1")
    assert [gpu.uuid for gpu in host.gpus] == [uuid(3)]
    assert host.warnings == []


def test_a_jetsons_uuid_gets_the_prefix_that_cuda_wants(machine, monkeypatch):
    machine.nvidia(A10, on_bus=False)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUUID", lambda card: card.uuid.removeprefix("GPU-"))
    assert [gpu.uuid for gpu in machine.detect().gpus] == [uuid(0)]


def test_every_partition_has_the_name_of_its_card(machine):
    mi300 = {"gfx": 90402, "device": "0x74a1", "product_name": "AMD Instinct MI300X OAM", "partitions": 8}
    gpus = machine.amd(mi300, MI250).detect().gpus
    assert [gpu.name for gpu in gpus] == ["AMD Instinct MI300X OAM"] * 8 + ["AMD Instinct MI250X"]
    assert len({gpu.uuid for gpu in gpus}) == 9


ROCMINFO = """\
WSL environment detected.
*******
Agent 1
*******
  Name:                    Some Processor
  Marketing Name:          Some Processor
  Device Type:             CPU
*******
Agent 2
*******
  Name:                    gfx1100
  Marketing Name:          AMD Radeon RX 7900 XTX
  Device Type:             GPU
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--gfx1100
*** Done ***"""


def simulate_rocminfo(machine, output, status=0):
    machine.write("dev/dxg")
    machine.write("opt/rocm/bin/rocminfo", f"#!/bin/sh\necho '{output}'\nexit {status}").chmod(0o755)


def test_under_wsl2_rocminfo_lists_the_amd_cards(machine):
    simulate_rocminfo(machine, ROCMINFO)
    [gpu] = machine.detect().gpus
    assert gpu.model == "AMD Radeon RX 7900 XTX (gfx1100)"
    assert machine.detect(HIP_VISIBLE_DEVICES="").gpus == []


def test_a_failing_rocminfo_is_quoted(machine):
    simulate_rocminfo(machine, "hsa_init Failed, possibly no supported GPU devices", status=1)
    host = machine.detect()
    assert host.gpus == []
    assert host.unseen["amd"].endswith("possibly no supported GPU devices")
