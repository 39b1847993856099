"""The nightly's own steps, played here with simulated torch. GitHub itself is a stand-in."""

import json
import subprocess
import sys

import yaml
from support.github_actions import GitHub
from support.paths import REPOSITORY
from support.real_parts import program

NIGHTLY = ".github/workflows/nightly.yml"
MATRIX = """
    runners:
      - {name: plain, labels: [self-hosted, cpu]}
      - {name: big one, labels: [self-hosted, a100], gpu: A100, driver: 535}
    matrix:
      - torch: [2.3.1, 2.5.1]
      - {name: hopper, torch: 2.5.1, gpu: H100}
"""
ON_A100 = "      - {name: ampere, torch: 2.5.1, gpu: A100}\n"


def published(github):
    assert (github.pages / "index.html").is_file()
    document = json.loads((github.pages / "results.json").read_text())
    outcomes = {result["cell"]: result["outcome"] for result in document["results"]}
    return {cell["id"]: outcomes.get(cell["id"], cell["reason"]) for cell in document["cells"]}


def test_a_good_night_and_a_bad_one(project, tmp_path):
    program("jq")
    github = GitHub(project, REPOSITORY / NIGHTLY, tmp_path / "github")
    project.write("matrix.yaml", MATRIX)
    project.write("repro/check.py", "import torch\nassert torch.__version__")
    passed = github.night()
    assert passed == dict.fromkeys(["plan", "shard 1-plain", "shard 2-plain", "publish", "verdict"], True), github.log
    unrouted = "no runner can take it: needs GPU H100, big one has A100"
    assert published(github) == {"torch2.3.1-cpu": "pass", "torch2.5.1-cpu": "pass", "hopper": unrouted}
    assert "There is no earlier night" in github.summary
    assert "check.py" in github.summary

    github.list_history(31, from_repository=666)  # a fork's pull request
    project.write("matrix.yaml", MATRIX + ON_A100)
    project.write("repro/check.py", "import torch\nassert torch.__version__ == '2.3.1'")
    passed = github.night(offline=["a100"])
    assert [name for name in passed if not passed[name]] == ["shard 2-plain", "verdict"], github.log
    table = published(github)
    assert (table["torch2.3.1-cpu"], table["torch2.5.1-cpu"]) == ("pass", "fail")
    assert table["ampere"] == "not selected by any shard that could be read"
    assert "3-big-one: there is no such folder" in github.summary
    assert "::error::A shard is missing" in github.log
    assert "::error::Something that passed the night before fails now" in github.log
    assert len(list((github.pages.parent / "history/runs").iterdir())) == 2


def test_a_runner_without_its_gpu_fails_the_night_and_a_silent_fleet_still_publishes(project, tmp_path):
    program("jq")
    github = GitHub(project, REPOSITORY / NIGHTLY, tmp_path / "github")
    project.environ["CUDA_VISIBLE_DEVICES"] = ""
    project.write("matrix.yaml", MATRIX + ON_A100)
    project.write("repro/check.py", "print(1)")
    passed = github.night(offline=["cpu"])
    assert passed == {"plan": True, "shard 3-big-one": False, "publish": True, "verdict": False}, github.log
    assert published(github)["ampere"].startswith("needs an NVIDIA GPU")
    assert github.night(offline=["self-hosted"]) == {"plan": True, "publish": True, "verdict": False}, github.log
    assert len(published(github)) == 4


def test_actionlint_passes_on_ours_and_on_what_init_writes(project):
    project.call("init", "--nightly", expect=0)
    files = [*(REPOSITORY / ".github/workflows").glob("*.yml"), project.folder / NIGHTLY]
    done = subprocess.run([program("actionlint"), *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(files)) == (0, "", 3)
    source = yaml.safe_load(files[-1].read_text())["env"]["SOURCE"]
    assert source.startswith("repromatrix @ file:")
    project.write(NIGHTLY, "mine")
    project.call("init", "--nightly", expect=0)
    assert files[-1].read_text() == "mine"


def test_nox_publishes_the_last_run(project):
    project.write("noxfile.py", "import repromatrix.sessions\nrepromatrix.sessions.register()")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1}")
    project.write("repro/check.py", "print(1)")
    nox = [sys.executable, "-m", "nox"]
    assert "there is no run" in project.call("-s", "publish", program=nox, expect=2).stderr
    project.run(expect=0)
    project.call("-s", "publish", program=nox, expect=0)
    assert "check.py" in (project.folder / "site/index.html").read_text()
