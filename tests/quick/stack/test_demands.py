import pynvml
import pytest
from support.simulated.hosts import (
    A10,
    A100,
    H100,
    MI250,
    RAPHAEL,
    RX_7600_XT,
    RX_7900_XTX,
    V100,
    NvidiaModel,
    StandInHost,
    uuid,
)

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.normalise import make_cell
from repromatrix.stack.demands import all_gpus, eligible_gpus, gpu_toolkit, visibility
from repromatrix.stack.host import Vendor


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return StandInHost(tmp_path, monkeypatch)


def offer(machine, **declared):
    """Return the indices of the eligible GPUs, or why there are none."""
    try:
        gpus = eligible_gpus(make_cell(declared), machine.detect())
    except CellUnavailable as refusal:
        return str(refusal)
    return [gpu.index for gpu in gpus]


def test_a_host_without_gpus_refuses_only_gpu_cells(machine):
    assert offer(machine, torch="2.5.1") == []
    assert offer(machine, torch="2.5.1", cuda="12.4") == "needs an NVIDIA GPU, this host has none"
    assert offer(machine, rocm="6.2", gpu="gfx90a", gpus="2") == "needs 2 AMD GPUs (gfx90a), this host has none"
    assert offer(machine, interpreter="/x", gpus="1") == "needs a GPU, this host has none"
    assert all_gpus(machine.detect()) == 0


@pytest.mark.parametrize(
    ("demand", "answer"),
    [
        ("580", [0]),
        (">=535", [0]),
        ("580.65.06", [0]),
        ("535|580", [0]),
        ("525", "needs driver 525, this host has 580"),
        ("58", "needs driver 58, this host has 580"),
        ("580.95", "needs driver 580.95, this host has 580.65.06"),
        (">=525,<570", "needs driver >=525,<570, this host has 580"),
    ],
)
def test_a_driver_demand_is_met_or_refused_at_its_own_precision(machine, demand, answer):
    machine.nvidia(H100)
    assert offer(machine, cuda="12.4", driver=demand) == answer


def test_only_a_driver_below_cudas_floor_stops_a_cell(machine):
    machine.nvidia(H100, driver="525.60.13")
    assert offer(machine, torch="2.8.0", cuda="12.9") == [0]
    assert offer(machine, torch="2.9.1", cuda="13.0") == "CUDA 13.0 needs driver 580 or newer, this host has 525"
    assert offer(machine, torch="2.11.0", gpus="1") == "CUDA 13.0 needs driver 580 or newer, this host has 525"
    machine.driver = "525.53"
    assert offer(machine, cuda="12.1") == "CUDA 12.1 needs driver 525.60.13 or newer, this host has 525.53"


@pytest.mark.parametrize("brings", [{"env.LD_LIBRARY_PATH": "/compat"}, {"image": "with-compat", "driver": "535"}])
def test_cuda_compat_is_tried_below_the_floor(machine, brings):
    machine.nvidia(H100, driver="535.104.05")
    assert offer(machine, cuda="13.0", **brings) == [0]


def test_a_cell_gets_only_its_model_and_needs_enough_of_it(machine):
    machine.nvidia(A100, A10, A100)
    assert offer(machine, gpu="A10") == [1]
    assert offer(machine, gpu="sm_80", gpus="2") == [0, 2]
    assert offer(machine, gpu="A100", gpus="3") == "needs 3 GPUs, this host has 2 that it can use"
    assert offer(machine, gpus="8") == "needs 8 GPUs, this host has 3"
    cards = f"2 x {A100.name} (sm_80) and NVIDIA A10 (sm_86)"
    assert offer(machine, gpu="H100") == f"needs GPU H100, this host has {cards}"


def test_a_build_gets_only_cards_that_it_has_kernels_for(machine):
    l4 = NvidiaModel("NVIDIA L4", (8, 9))
    b200 = NvidiaModel("NVIDIA B200", (10, 0))
    unknown = NvidiaModel("NVIDIA Future", (14, 0))
    machine.nvidia(V100, H100, l4, b200, unknown)
    assert offer(machine, torch="1.13.1", cuda="11.7") == [0, 2, 4]
    assert offer(machine, torch="2.9.1", cuda="13.0") == [1, 2, 3, 4]
    assert offer(machine, torch="1.13.1", cuda="11.7", interpreter="/from/source") == [0, 1, 2, 3, 4]
    refusal = offer(machine, torch="2.0.1", gpu="H100")
    assert refusal == f"torch 2.0.1 for CUDA 11.7 has no kernels for {H100.name} (sm_90)"


def test_mig_serves_cells_of_one_gpu(machine):
    machine.nvidia(A100, mig=3)
    assert offer(machine, gpu="A100") == [0, 0, 0]
    assert "MIG instances" in offer(machine, gpus="2")


def test_unlike_amd_cards_are_chosen_by_name_and_by_kernels(machine):
    machine.amd(RX_7900_XTX, RX_7600_XT)
    assert offer(machine, rocm="6.2", gpus="2") == [0, 1]
    assert offer(machine, rocm="6.2", gpu="RX 7600") == [1]
    assert offer(machine, torch="2.3.1", rocm="6.0") == [0]
    assert offer(machine, torch="2.3.1", rocm="6.0", **{"env.HSA_OVERRIDE_GFX_VERSION": "11.0.0"}) == [0, 1]
    assert offer(machine, rocm="6.2", driver="6.8") == "needs driver 6.8, this host has one that gives no version"
    assert offer(machine, interpreter="/x", gpus="1") == [0, 1]
    assert offer(machine, torch="2.5.1", gpus="1").startswith("needs an NVIDIA GPU, this host has AMD Radeon RX 7900")


def test_cuda_gets_an_amd_card_only_by_naming_it(machine):
    machine.amd(RX_7900_XTX, driver="6.8.5")
    assert offer(machine, torch="2.5.1", cuda="11.8").startswith("needs an NVIDIA GPU")
    assert offer(machine, torch="2.5.1", cuda="11.8", gpu="gfx1100") == [0]
    assert offer(machine, torch="2.5.1", cuda="11.8", gpu="RX 7900") == [0]


def test_a_cell_never_mixes_vendors(machine):
    host = machine.nvidia(A10).amd(MI250, MI250).detect()
    for_one = eligible_gpus(make_cell({"gpus": "1"}), host)
    for_two = eligible_gpus(make_cell({"gpus": "2"}), host)
    assert [gpu.vendor for gpu in for_one] == ["nvidia"]
    assert [gpu.vendor for gpu in for_two] == ["amd", "amd"]


def test_a_broken_gpu_is_an_error_for_the_cells_that_it_would_have_served(machine):
    machine.nvidia(H100)
    machine.nvml_error = pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    with pytest.raises(CellError, match="differ in version"):
        offer(machine, cuda="12.4")
    assert offer(machine, cuda="12.4", driver="525") == "needs driver 525, this host has 580"
    assert offer(machine, rocm="6.2") == "needs an AMD GPU, this host has none"
    assert offer(machine, torch="2.5.1") == []
    assert all_gpus(machine.detect()) == 1


@pytest.mark.parametrize(
    ("environ", "declared", "ending"),
    [
        ({"HIP_VISIBLE_DEVICES": ""}, {}, "has none; HIP_VISIBLE_DEVICES hides 2 AMD GPUs"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-f"}, {}, "has none; CUDA_VISIBLE_DEVICES hides 2 AMD GPUs"),
        ({"CUDA_VISIBLE_DEVICES": ""}, {}, "has none"),
        ({"HIP_VISIBLE_DEVICES": "0, 1"}, {"gpus": "2"}, "has 1; HIP_VISIBLE_DEVICES hides 1 AMD GPU"),
        ({"ROCR_VISIBLE_DEVICES": "0"}, {"gpu": "gfx90a"}, "(gfx1100); ROCR_VISIBLE_DEVICES hides 1 AMD GPU"),
        ({"ROCR_VISIBLE_DEVICES": "0,1"}, {"gpus": "3"}, "has 2"),
        (
            {"ROCR_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "1"},
            {},
            "has none; ROCR_VISIBLE_DEVICES hides 1 AMD GPU; CUDA_VISIBLE_DEVICES hides 1 AMD GPU",
        ),
    ],
)
def test_a_refusal_names_the_list_that_hides_cards(machine, environ, declared, ending):
    host = machine.amd(RX_7900_XTX, MI250).detect(**environ)
    with pytest.raises(CellUnavailable) as refusal:
        eligible_gpus(make_cell({"rocm": "6.2", **declared}), host)
    assert str(refusal.value).endswith(ending)


def test_a_lost_card_spoils_only_the_cells_that_need_it(machine):
    machine.nvidia(A100)
    machine.nvidia(A100, error=pynvml.NVML_ERROR_GPU_IS_LOST)
    assert offer(machine, gpus="1") == [0]
    with pytest.raises(CellError, match="fallen off the bus"):
        offer(machine, gpus="2")


@pytest.mark.parametrize("unique_ids", [None, [0] * 8])
@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_cell_sees_exactly_its_gpus_whatever_it_inherits(machine, vendor, unique_ids):
    if vendor == "nvidia":
        machine.nvidia(*[A100] * 8)
    else:
        machine.amd(*[MI250] * 8, unique_ids=unique_ids)
    inherited = {"CUDA_VISIBLE_DEVICES": "3,1,2", "HIP_VISIBLE_DEVICES": "3,1,2", "ROCR_VISIBLE_DEVICES": "7,6,5,4"}
    given = machine.detect(**inherited).gpus
    assert len(given) == 3
    for leased in (given[:2], given[2:], []):
        environ = inherited | visibility(leased, in_container=False)
        assert machine.detect(**environ).gpus == leased


def test_a_container_is_told_of_only_its_own_gpus(machine):
    nvidia, *amd = machine.nvidia(H100).amd(MI250, MI250).detect().gpus
    assert visibility([], in_container=True)["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert visibility([nvidia], in_container=True)["NVIDIA_VISIBLE_DEVICES"] == uuid(0)
    assert set(visibility(amd[1:], in_container=True).values()) == {"0"}


@pytest.mark.parametrize(
    ("declared", "axis"),
    [
        ({"cuda": "12.4"}, "cuda"),
        ({"rocm": "6.2"}, "rocm"),
        ({"gpus": "1"}, None),
        ({"torch": "2.5.1"}, None),
    ],
)
def test_only_a_cuda_or_rocm_axis_names_the_build(declared, axis):
    assert gpu_toolkit(make_cell(declared)) == axis


def test_doctor_takes_as_many_as_one_cell_can_have(machine):
    assert all_gpus(machine.detect()) == 0
    machine.nvidia(A100, mig=3)
    assert all_gpus(machine.detect()) == 1
    machine.nvidia(A100, A10)
    machine.amd(MI250)
    assert all_gpus(machine.detect()) == 2


def test_an_integrated_gpu_is_not_one_more_card(machine):
    machine.amd(RAPHAEL, RX_7900_XTX)
    assert offer(machine, rocm="6.4") == [1]
    assert offer(machine, rocm="6.4", gpu="Radeon") == [1]
    assert offer(machine, rocm="6.4", gpus="2") == "needs 2 GPUs, this host has 1 that it can use"
    assert offer(machine, torch="2.9.1", rocm="6.4", **{"env.HSA_OVERRIDE_GFX_VERSION": "11.0.0"}) == [1]
    assert all_gpus(machine.detect()) == 1


def test_an_integrated_gpu_serves_a_cell_that_names_it(machine):
    machine.amd(RAPHAEL, RX_7900_XTX)
    assert offer(machine, rocm="6.4", gpu="gfx1036") == [0]
    assert offer(machine, rocm="6.4", gpu="gfx1036|gfx1100", gpus="2") == [0, 1]


def test_an_integrated_gpu_alone_serves_rocm_and_nothing_else(machine):
    host = machine.amd(RAPHAEL).detect()
    assert offer(machine, rocm="6.4") == [0]
    assert all_gpus(host, Vendor.AMD) == 1
    assert all_gpus(host, Vendor.NVIDIA) == 0
    assert all_gpus(host) == 0


def test_an_integrated_gpu_does_not_stand_in_for_a_broken_card(machine):
    machine.amd(RAPHAEL)
    machine.on_bus("nvidia", None)
    with pytest.raises(CellError, match="NVIDIA's driver is not installed"):
        offer(machine, interpreter="/x", gpus="1")
    machine.on_bus("amd", None)
    with pytest.raises(CellError, match="without the amdgpu kernel module"):
        offer(machine, rocm="6.4")


@pytest.mark.parametrize(("vendor", "count"), [(Vendor.NVIDIA, 1), (Vendor.AMD, 2)])
def test_an_interpreter_gets_the_cards_that_its_torch_is_for(machine, vendor, count):
    host = machine.nvidia(A10).amd(MI250, MI250).detect()
    gpus = eligible_gpus(make_cell({"interpreter": "/x", "gpus": "1"}), host, vendor)
    assert {gpu.vendor for gpu in gpus} == {vendor}
    assert all_gpus(host, vendor) == count


def test_wsl2_without_rocm_does_not_claim_to_have_no_amd_gpu(machine):
    machine.write("dev/dxg")
    assert offer(machine, rocm="6.4") == (
        "needs an AMD GPU; under WSL2, AMD cards are found by ROCm's rocminfo, which is not installed"
    )
    assert all_gpus(machine.detect()) == 0
