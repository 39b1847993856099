"""Released conditions and known issues say the same of observed stacks: a CPU's, and two simulated GPUs'."""

import subprocess

from support.paths import SIMULATED
from support.real_parts import program
from support.released import key_paths, recorded

CONDITIONS = recorded("conditions")
SETTINGS = recorded("settings")
MATRIX = """
    simulated: true
    matrix:
      - {name: cpu, torch: 2.5.1, packages: {numpy: 1.26.4}, env: {MODE: 1.5}}
      - name: gpu
        gpus: 2
        env: {LD_LIBRARY_PATH: "${LD_LIBRARY_PATH}", STAND_IN_GPUS: 2, STAND_IN_NAME: NVIDIA A10 24GB}
"""


def run_on_both_stacks(project):
    drivers = project.folder.parent / "drivers"
    drivers.mkdir()
    for part, library in (("NVML", "libnvidia-ml.so.1"), ("CUDA", "libcuda.so.1")):
        build = [program("cc"), "-shared", "-fPIC", "-w", f"-D{part}"]
        subprocess.run([*build, SIMULATED / "drivers.c", "-o", drivers / library], check=True)
    project.write("matrix.yaml", MATRIX)
    project.environ.pop("CUDA_VISIBLE_DEVICES", None)
    leases = project.folder.parent / "leases"
    report = project.run(LD_LIBRARY_PATH=str(drivers), STAND_IN_GPUS="2", REPROMATRIX_LEASES=str(leases))
    assert [cell["status"] for cell in report.cells.values()] == ["ran", "ran"], report.cells
    assert list(leases.iterdir())
    return report


def cells_where(report, repro, holds):
    cells = [result["cell"] for result in report.results if result["repro"] == repro and holds(result)]
    return " ".join(sorted(cells))


def stacks_meeting_where(project, conditions):
    entries = []
    for number, condition in enumerate(conditions):
        project.write(f"repro/{number}.py", "assert False")
        entries.append(f"- id: issue-{number}\n  repro: repro/{number}.py\n  where: {condition}\n")
    project.write("known-issues.yaml", "".join(entries))
    report = run_on_both_stacks(project)
    meeting = {}
    for number, condition in enumerate(conditions):
        meeting[condition] = cells_where(report, f"repro/{number}.py", lambda result: result["known"])
    return meeting, report


def stacks_meeting_needs(project, needs):
    for number, need in enumerate(needs):
        project.write(f"repro/test_{number}.py", f"import pytest\n{need}\ndef test_it(): pass\n")
    report = run_on_both_stacks(project)
    meeting = {}
    for number, need in enumerate(needs):
        repro = f"repro/test_{number}.py::test_it"
        meeting[need] = cells_where(report, repro, lambda result: result["outcome"] == "pass")
    return meeting


def judgements(project):
    for name, text in SETTINGS["judged"]["files"].items():
        project.write(name, text)
    project.write("matrix.yaml", "matrix: {torch: 2.5.1}")
    marks = {}
    for result in project.run().results:
        marks[result["repro"]] = [result[key] for key in ("outcome", "known", "looks_like", "not_reproduced")]
    return marks


def test_each_where_holds_on_the_same_stacks_whose_json_keeps_its_keys(project):
    meeting, report = stacks_meeting_where(project, CONDITIONS["met by"])
    assert meeting == CONDITIONS["met by"]
    assert set(recorded("outputs")["keys of a GPU cell"]) - key_paths(report.cells["gpu"]) == set()


def test_each_need_is_met_by_the_same_stacks(project):
    assert stacks_meeting_needs(project, CONDITIONS["needs met by"]) == CONDITIONS["needs met by"]


def test_known_issues_cover_the_same_results(project):
    assert judgements(project) == SETTINGS["judged"]["results"]
