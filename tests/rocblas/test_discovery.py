"""What we take a host's cards to be, without opening one, against what the real ROCm lists on that host."""

import json

from rocblas.cards import MI250X, RX_6700_XT, RX_7600_XT, RX_7900_XTX

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"

# The first and the last have UUIDs that start alike, and the second has none.
CARDS = [RX_7900_XTX, RX_7600_XT, MI250X, RX_6700_XT._replace(unique_id=0xA1B2C3D4E5F60003)]
FIRST = CARDS[0].uuid
THIRD = CARDS[2].uuid
VALUES = [
    *["", " ", "-1", "none", "NoDevFiles", "all"],
    *["0", "2", "3,1,0", "4", "1,4,0", "1,-1,0", "1,x,0", "1x", "99999999999999999999"],
    *["0,0", "1,1,0", "0,1,0,2", "0,0,0,0,1"],
    *[" 1", "1 ", "0, 1", "0 ,1", "0 1"],
    *["1,", ",1"],
    *["01", "002", "08"],
    *[FIRST, f"{THIRD},{FIRST}", f"{THIRD},1", f"{THIRD},2,0", f"{THIRD}, {FIRST}", f"{THIRD} "],
    *[THIRD.upper(), THIRD.lower(), THIRD[:8], FIRST[:8], f"{FIRST}0", FIRST[4:]],
    *["GPU-", "GPU-ffff"],
]
COMBINED = [
    {ROCR: "2,0", HIP: "1"},
    {ROCR: "2,0", HIP: "2"},
    {ROCR: "2,0", CUDA: "1,0"},
    {ROCR: "3,0", HIP: FIRST[:8]},
    {ROCR: "1", HIP: FIRST},
    {ROCR: "", HIP: "0"},
    {HIP: "1", CUDA: "2"},
    {HIP: "1", CUDA: ""},
    {HIP: "", CUDA: "2"},
    {"GPU_DEVICE_ORDINAL": "1"},
]

# HIP reads its variables once, so each set of them gets a process.
COMPARE = """
import json, multiprocessing, os, sys
from repromatrix.incell.probe import hip, libraries
from repromatrix.stack.host import detect_host

def ask_hip(variables, answer):
    os.environ.update(variables)
    answer.send([device["arch"] for device in hip.devices()])

def archs_that_hip_lists(variables):
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe()
    process = context.Process(target=ask_hip, args=(variables, writer))
    process.start()
    writer.close()
    try:
        return reader.recv()
    except EOFError:  # it crashed, and so shows no card
        return []
    finally:
        process.join()

libraries.load_defaults("rocm")
answers = []
for variables in json.load(sys.stdin):
    ours = [gpu.arch for gpu in detect_host(variables).gpus]
    answers.append({"variables": variables, "ours": ours, "hip": archs_that_hip_lists(variables)})
print(json.dumps(answers))
"""
DESCRIBE = """
import dataclasses, json, os, pathlib
from repromatrix.incell.probe.main import observe
from repromatrix.stack.host import detect_host, rocminfo

print(json.dumps({
    "kernel": [dataclasses.asdict(gpu) for gpu in detect_host().gpus],
    "rocminfo": [dataclasses.asdict(gpu) for gpu in rocminfo.detect(pathlib.Path("/"), os.environ).gpus],
    "hip": observe(1, "rocm")["devices"],
}))
"""


def test_the_lists_of_visible_devices_are_read_as_hip_reads_them(machine_with):
    cases = [{}, *COMBINED]
    cases += [{variable: value} for variable in (ROCR, HIP, CUDA) for value in VALUES]
    answers = machine_with(*CARDS).ask(COMPARE, stdin=json.dumps(cases))

    assert answers[0]["hip"] == ["gfx1100", "gfx1102", "gfx90a", "gfx1031"]
    assert len(answers) == len(cases)
    assert [answer for answer in answers if answer["ours"] != answer["hip"]] == []


def test_the_kernel_rocminfo_and_hip_describe_the_same_cards(machine_with):
    """rocminfo is what finds the cards under WSL2."""
    described = machine_with(RX_7900_XTX, RX_7600_XT, MI250X).ask(DESCRIBE)

    def column(source, field):
        return [card[field] for card in described[source]]

    assert column("hip", "name") == ["AMD Radeon RX 7900 XTX", "AMD Radeon RX 7600 XT", "AMD Instinct MI250X / MI250"]
    for field in ("name", "arch"):
        assert column("kernel", field) == column("rocminfo", field) == column("hip", field)
    assert column("kernel", "memory") == column("hip", "memory")
    assert column("kernel", "uuid") == [RX_7900_XTX.uuid, "renderD129", MI250X.uuid]
    assert column("hip", "uuid") == [RX_7900_XTX.uuid, None, MI250X.uuid]
