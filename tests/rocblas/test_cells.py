"""Whole cells on the real HIP: which cards they get, what the probe says of them, and what a fault does."""

import json

import pytest
from rocblas.cards import MI250X, RX_6700_XT, RX_7600_XT, RX_7900_XTX, RYZEN_GRAPHICS
from rocblas.machine import GEMM_KERNELS, PYTHON

SECOND_RX_7900_XTX = RX_7900_XTX._replace(unique_id=0xA1B2C3D4E5F60003)

OPEN_HIP = """
import ctypes, ctypes.util, os, pathlib, time

hip = ctypes.CDLL(ctypes.util.find_library("amdhip64"))
count = ctypes.c_int()
hip.hipGetDeviceCount(ctypes.byref(count))
"""
FILL = f"""{OPEN_HIP}
memory = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(256)) == 0
assert hip.hipMemsetD32(memory, 7, ctypes.c_size_t(64)) == 0
"""
# Claims each of its cards by its PCI address, and keeps them until another cell has claimed some too.
CLAIM = f"""{OPEN_HIP}
claims = pathlib.Path("/tmp")
cell = os.environ["REPROMATRIX_CELL"]
held = []
for device in range(count.value):
    address = ctypes.create_string_buffer(32)
    assert hip.hipDeviceGetPCIBusId(address, len(address), device) == 0
    held.append(claims / f"{{address.value.decode()}}.held")
    held[-1].touch(exist_ok=False)
(claims / f"{{cell}}.started").touch()
while len(list(claims.glob("*.started"))) < 2:
    time.sleep(0.05)
for claim in held:
    claim.unlink()
"""
LAUNCH_A_GEMM = """
import time
from _rocblas import RocBlas
from _sweep import PYFR, Operands

rocblas = RocBlas()
rocblas.use(0)
assert rocblas.multiply(Operands(rocblas.hip, PYFR), 0) is None
"""
TESTS_IN_TURN = """
from _rocblas import RocBlas
from _sweep import PYFR, Operands

rocblas = RocBlas()
rocblas.use(0)

def test_faults():
    rocblas.multiply(Operands(rocblas.hip, PYFR), 0)

def test_copies():
    address = rocblas.hip.allocate(4)
    rocblas.hip.write(address, b"back")
    assert rocblas.hip.read(address, 4) == b"back"
"""


def run(machine, blocks, *arguments, repro=FILL, **options):
    """Run one script in the cells of these blocks of a matrix."""
    machine.write("repro/script.py", repro)
    machine.write("matrix.yaml", f"{{repros: [repro/script.py], matrix: [{', '.join(blocks)}]}}")
    return machine.run(*arguments, **options)


def devices_of(cell):
    return [(device["name"], device["arch"], device["uuid"]) for device in cell["observed"]["devices"]]


def test_each_cell_gets_the_cards_that_it_names_and_the_probe_describes_them(machine_with, release):
    machine = machine_with(RX_7900_XTX, RX_7600_XT, MI250X)
    blocks = [
        f"{{name: instinct, rocm: {release.rocm}, gpu: gfx90a}}",
        f"{{name: no-uuid, rocm: {release.rocm}, gpu: RX 7600 XT}}",
        f"{{name: pair, rocm: {release.rocm}, gpu: gfx1102|gfx90a, gpus: 2}}",
        f"{{name: absent, rocm: {release.rocm}, gpu: gfx942}}",
    ]
    report = run(machine, blocks, expect=0)

    instinct = ("AMD Instinct MI250X / MI250", "gfx90a", MI250X.uuid)
    radeon = ("AMD Radeon RX 7600 XT", "gfx1102", None)
    for name, devices in {"instinct": [instinct], "no-uuid": [radeon], "pair": [radeon, instinct]}.items():
        observed = report.cells[name]["observed"]
        assert devices_of(report.cells[name]) == devices
        assert observed["rocm"] == release.rocm
        assert observed["hip"].startswith(f"{release.rocm}.")
        assert observed["rocblas"].startswith(f"{release.rocblas}.")
        assert report.outcomes(name) == {"script.py": "pass"}
    assert report.cells["instinct"]["observed"]["devices"][0]["memory"] == MI250X.memory
    assert report.cells["absent"]["status"] == "not-run"


def test_a_run_is_called_simulated_and_enters_no_published_table(machine_with, release):
    machine = machine_with(RX_7900_XTX)
    assert run(machine, [f"{{rocm: {release.rocm}}}"], expect=0).document["simulated"] is True
    assert "this run is simulated" in machine.call("merge", "results", "--results", "merged", expect=2).stderr


def test_a_cell_of_another_release_gives_no_result(machine_with, release):
    report = run(machine_with(RX_7900_XTX), ["{rocm: 6.2}"])
    assert report.cell["status"] == "error"
    assert release.rocm in report.cell["reason"]
    assert "pass" not in report.outcomes().values()


def test_hip_shows_a_cpu_cell_no_gpu(machine_with):
    report = run(machine_with(RX_7900_XTX), ["{gpus: 0}"], repro=f"{OPEN_HIP}assert count.value == 0", expect=0)
    assert report.outcomes() == {"script.py": "pass"}


def test_cells_run_side_by_side_and_never_on_the_same_card(machine_with, release):
    machine = machine_with(RX_7600_XT, RX_7900_XTX, SECOND_RX_7900_XTX)
    blocks = [
        f"{{rocm: {release.rocm}, gpu: gfx1100, env: {{TURN: [1, 2, 3]}}}}",
        f"{{rocm: {release.rocm}, gpus: 2}}",
    ]
    report = run(machine, blocks, "--jobs", "4", repro=CLAIM, expect=0)
    assert [result["outcome"] for result in report.results] == ["pass"] * 4


def test_a_repro_uses_the_gpu_once_it_has_a_queue_and_not_by_counting_cards(machine_with, release):
    machine = machine_with(RX_7900_XTX)
    blocks = [f"{{rocm: {release.rocm}}}"]
    assert run(machine, blocks, repro=FILL).by_name("used_gpu") == {"script.py": True}
    assert run(machine, blocks, repro=OPEN_HIP).by_name("used_gpu") == {"script.py": False}


@pytest.mark.parametrize("ending", ["", "time.sleep(3)"], ids=["still to come", "come already"])
def test_a_fault_that_nothing_waited_for_is_no_pass(machine_with, release, ending):
    machine = machine_with(RX_7900_XTX)
    machine.call("init", expect=0)
    machine.break_kernels(GEMM_KERNELS)
    report = run(machine, [f"{{rocm: {release.rocm}}}"], repro=LAUNCH_A_GEMM + ending)

    (result,) = report.results
    if release.rocm == "6.4":
        assert result["outcome"] == "crash"
        assert "Memory access fault by GPU" in report.log("script.py")
    else:
        assert result["outcome"] == "fail"
        assert result["message"].endswith("as it ended: HIP error: an illegal memory access was encountered")


def test_a_card_that_is_full_makes_its_cell_an_error(machine_with, release):
    report = run(machine_with(RX_7900_XTX._replace(memory=2**20)), [f"{{rocm: {release.rocm}}}"])
    assert report.cell["status"] == "error"
    assert "GPU 0 (AMD Radeon RX 7900 XTX) cannot be used: HIP error 2: its memory is full" in report.cell["reason"]


def test_a_card_whose_kernels_fault_makes_its_cell_an_error(machine_with, release):
    machine = machine_with(RX_7900_XTX)
    machine.break_kernels("__amd_rocclr_fill")
    report = run(machine, [f"{{rocm: {release.rocm}}}"])
    assert report.cell["status"] == "error"
    cause = "SIGABRT" if release.rocm == "6.4" else "an illegal memory access was encountered"
    assert cause in report.cell["reason"]


@pytest.mark.parametrize("device", ["/dev/kfd", "/dev/dri/renderD128"])
def test_a_device_that_this_user_may_not_open_is_named(machine_with, release, device):
    """One such render node is enough: ROCm then shows no card at all."""
    machine = machine_with(RX_7600_XT, RX_7900_XTX)
    machine.forbid(device)
    report = run(machine, [f"{{rocm: {release.rocm}}}"])
    assert report.cell["status"] == "error"
    assert "groups render and video" in report.cell["reason"]


def test_cards_are_counted_without_one_whose_render_node_is_absent(machine_with, release):
    machine = machine_with(RX_7900_XTX, RX_6700_XT, RX_7600_XT)
    machine.remove("/dev/dri/renderD128")
    report = run(machine, [f"{{rocm: {release.rocm}, gpu: gfx1102}}"], expect=0)
    assert report.cell["observed"]["arch"] == "gfx1102"


@pytest.mark.parametrize("override", ["10.3", "10.7.0"], ids=["malformed", "unknown"])
def test_an_override_that_hides_the_card_is_named(machine_with, release, override):
    blocks = [f"{{rocm: {release.rocm}, env: {{HSA_OVERRIDE_GFX_VERSION: '{override}'}}}}"]
    report = run(machine_with(RX_6700_XT), blocks)
    assert report.cell["status"] == "error"
    assert f"no GPU with HSA_OVERRIDE_GFX_VERSION='{override}'" in report.cell["reason"]


def test_a_card_that_poses_as_another_is_named_by_its_own_architecture(machine_with, release):
    """rocBLAS has no kernels for gfx1031, and aborts without the override."""
    machine = machine_with(RX_7600_XT, RX_6700_XT)
    machine.call("init", expect=0)
    blocks = [
        f"{{name: posing, rocm: {release.rocm}, gpu: gfx1031, env: {{HSA_OVERRIDE_GFX_VERSION: 10.3.0}}}}",
        f"{{name: itself, rocm: {release.rocm}, gpu: gfx1031}}",
    ]
    report = run(machine, blocks, repro=LAUNCH_A_GEMM)

    observed = report.cells["posing"]["observed"]
    assert observed["arch"] == "gfx1030"
    assert observed["card"] == "AMD Radeon RX 6700 XT (gfx1031)"
    assert report.outcomes("posing") == {"script.py": "pass"}
    assert report.outcomes("itself") == {"script.py": "crash"}


def test_a_card_is_found_by_its_name_when_rocm_knows_no_names(machine_with, release):
    machine = machine_with(RX_7600_XT, RX_7900_XTX)
    machine.hide_names_from_rocm()
    report = run(machine, [f"{{rocm: {release.rocm}, gpu: RX 7900 XTX}}"], expect=0)

    assert devices_of(report.cell) == [("AMD Radeon Graphics", "gfx1100", RX_7900_XTX.uuid)]
    assert report.cell["observed"]["card"] == "AMD Radeon RX 7900 XTX (gfx1100)"
    assert report.outcomes() == {"script.py": "pass"}


def test_an_integrated_gpu_beside_a_card_serves_only_the_cell_that_names_it(machine_with, release):
    blocks = [
        f"{{name: first, rocm: {release.rocm}}}",
        f"{{name: second, rocm: {release.rocm}, env: {{TURN: 2}}}}",
        f"{{name: both, rocm: {release.rocm}, gpus: 2}}",
        f"{{name: named, rocm: {release.rocm}, gpu: gfx1036}}",
    ]
    report = run(machine_with(RYZEN_GRAPHICS, RX_7600_XT), blocks, "--jobs", "4", expect=0)

    assert report.cells["both"]["status"] == "not-run"
    for name, arch in {"first": "gfx1102", "second": "gfx1102", "named": "gfx1036"}.items():
        assert report.cells[name]["observed"]["arch"] == arch
        assert report.outcomes(name) == {"script.py": "pass"}


def test_a_cells_own_list_counts_within_the_cards_that_the_caller_was_given(machine_with, release):
    machine = machine_with(RX_7900_XTX, RX_7600_XT, MI250X)
    blocks = [f"{{rocm: {release.rocm}, gpus: 2, env: {{HIP_VISIBLE_DEVICES: '1,0'}}}}"]
    report = run(machine, blocks, HIP_VISIBLE_DEVICES="1,2", expect=0)
    assert [arch for _, arch, _ in devices_of(report.cell)] == ["gfx90a", "gfx1102"]


def test_a_cell_that_unsets_a_list_keeps_to_its_lease(machine_with, release):
    blocks = [f"{{rocm: {release.rocm}, env: {{ROCR_VISIBLE_DEVICES: null}}}}"]
    report = run(machine_with(RYZEN_GRAPHICS, RX_7600_XT), blocks, expect=0)
    assert report.cell["observed"]["arch"] == "gfx1102"


@pytest.mark.parametrize("variable", ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"])
def test_a_cells_own_list_that_counts_past_its_cards_is_named(machine_with, release, variable):
    report = run(machine_with(RX_7900_XTX, RX_7600_XT), [f"{{rocm: {release.rocm}, env: {{{variable}: 1}}}}"])
    assert "own list of visible devices names none of its GPUs" in report.cell["reason"]


def test_doctor_takes_an_integrated_gpu_for_no_card(machine_with):
    doctor = machine_with(RYZEN_GRAPHICS).call("doctor", "--interpreter", PYTHON, "--format", "json")
    (cell,) = json.loads(doctor.stdout)["cells"]
    assert cell["observed"]["gpus"] == 0


@pytest.mark.parametrize("isolation", ["fork", "fresh", "session", "xdist"])
def test_a_test_is_unharmed_by_an_earlier_fault_and_by_hip_started_at_collection(machine_with, release, isolation):
    machine = machine_with(RX_7900_XTX)
    machine.call("init", expect=0)
    machine.break_kernels(GEMM_KERNELS)
    machine.write("repro/test_turns.py", TESTS_IN_TURN)
    machine.write("matrix.yaml", f"matrix: {{rocm: {release.rocm}}}")
    outcomes = machine.run("repro/test_turns.py", "--isolation", isolation).outcomes()

    assert outcomes == {"test_faults": "crash" if release.rocm == "6.4" else "fail", "test_copies": "pass"}
