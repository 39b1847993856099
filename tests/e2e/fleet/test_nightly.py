"""The nightly's own steps, played here with simulated torch. GitHub itself is a stand-in."""

import json
import subprocess
import sys

import pytest
import yaml
from support.github_actions import GitHub
from support.paths import REPOSITORY
from support.real_parts import program

NIGHTLY = ".github/workflows/nightly.yml"
MATRIX = """
    runners:
      - {name: plain, labels: [ubuntu-latest, cpu]}
      - {name: big one, labels: [self-hosted, a100], gpu: A100, driver: 535}
    matrix:
      - torch: [2.3.1, 2.5.1]
      - {name: hopper, torch: 2.5.1, gpu: H100}
"""
MATRIX_WITH_A100 = MATRIX + "      - {name: ampere, torch: 2.5.1, gpu: A100}\n"


@pytest.fixture
def github(project, tmp_path):
    program("jq")
    return GitHub(project, REPOSITORY / ".github/workflows", tmp_path / "github")


def published_table(github):
    """Return, by cell, the outcome of the site's only repro, or the reason why there is none."""
    assert (github.pages / "index.html").is_file()
    document = json.loads((github.pages / "results.json").read_text())
    outcomes = {result["cell"]: result["outcome"] for result in document["results"]}
    return {cell["id"]: outcomes.get(cell["id"], cell["reason"]) for cell in document["cells"]}


def test_a_good_night_then_a_regression_and_a_lost_shard_and_a_rerun_of_each(project, github):
    project.environ["CUDA_VISIBLE_DEVICES"] = ""
    project.write("matrix.yaml", MATRIX)
    project.write("repro/check.py", "import torch\nassert torch.__version__")

    first = github.night()

    every_job = ["plan", "shard 1-plain", "shard 2-plain", "publish", "deploy", "verdict"]
    assert first.results == dict.fromkeys(every_job, "success"), github.log
    assert len(set(github.saved_caches)) == 2
    assert published_table(github) == {
        "torch2.3.1-cpu": "pass",
        "torch2.5.1-cpu": "pass",
        "hopper": "no runner can take it: needs GPU H100, big one has A100",
    }
    assert "There is no earlier night" in github.summary
    assert "check.py" in github.summary

    github.list_history(31, from_repository=666)  # a fork's pull request
    project.write("matrix.yaml", MATRIX_WITH_A100)
    project.write("repro/check.py", "import torch\nassert torch.__version__ == '2.3.1'")

    second = github.night(offline=["a100"])

    failures = {"shard 2-plain": "failure", "shard 3-big-one": "cancelled", "verdict": "failure"}
    assert second.unsuccessful == failures, github.log
    assert len(set(github.saved_caches)) == len(github.saved_caches)
    table = published_table(github)
    assert table["torch2.3.1-cpu"] == "pass"
    assert table["torch2.5.1-cpu"] == "fail"
    assert table["ampere"] == "not selected by any shard that could be read"
    assert "3-big-one: there is no such folder" in github.summary
    assert "::error::A shard is missing" in github.log
    assert "::error::Something that passed the night before fails now" in github.log
    assert len(list(github.history_of(second).glob("runs/*"))) == 2

    # Once the runner is back, a re-run has its shard too, and still compares with the night before.
    github.rerun(second)

    assert published_table(github)["ampere"].startswith("needs an NVIDIA GPU")
    assert "::error::Something that passed the night before fails now" in github.log
    assert len(list(github.history_of(second).glob("runs/*"))) == 2

    newest_site = github.pages
    github.rerun(first)

    assert first.unsuccessful == {"deploy": "skipped"}, github.log
    assert github.pages == newest_site


def test_a_runner_without_its_gpu_fails_the_night_and_a_silent_fleet_still_publishes(project, github):
    project.environ["CUDA_VISIBLE_DEVICES"] = ""
    project.write("matrix.yaml", MATRIX_WITH_A100)
    project.write("repro/check.py", "print(1)")

    night = github.night(offline=["cpu"])
    assert night.results["shard 3-big-one"] == "failure", github.log
    assert night.results["verdict"] == "failure"
    assert published_table(github)["ampere"].startswith("needs an NVIDIA GPU")

    night = github.night(offline=["cpu", "a100"])
    assert night.results["verdict"] == "failure", github.log
    assert published_table(github)["ampere"] == "not selected by any shard that could be read"
    assert len(published_table(github)) == 4
    assert github.saved_caches == []  # only a self-hosted runner has worked


def test_the_deadline_cancels_only_nights_that_are_open_and_overdue(github):
    recent = [(5, "in_progress", 1), (4, "completed", 5)]
    assert github.deadline(recent) == ("success", [])
    assert github.deadline([*recent, (3, "queued", 5), (2, "in_progress", 29)]) == ("failure", [3, 2])


def test_actionlint_passes_on_our_workflows_and_on_those_that_init_writes(project):
    project.call("init", "--nightly", "--pull-requests", "--triage", expect=0)
    workflows = [*REPOSITORY.glob(".github/workflows/*.yml"), *project.folder.glob(".github/workflows/*.yml")]
    assert len(workflows) == 9

    done = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True)

    assert done.stdout == ""
    assert done.returncode == 0


def test_the_workflow_that_init_writes_installs_this_copy_of_repromatrix(project):
    project.call("init", "--nightly", expect=0)
    workflow = yaml.safe_load((project.folder / NIGHTLY).read_text())
    assert workflow["env"]["SOURCE"].startswith("repromatrix @ file:")


def test_init_keeps_a_workflow_that_the_user_has_edited(project):
    project.call("init", "--nightly", expect=0)
    workflow = project.write(NIGHTLY, "mine")
    project.call("init", "--nightly", expect=0)
    assert workflow.read_text() == "mine"


def test_nox_publishes_the_last_run(project):
    project.write("noxfile.py", "import repromatrix.sessions\nrepromatrix.sessions.register()")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1}")
    project.write("repro/check.py", "print(1)")
    nox = [sys.executable, "-m", "nox"]

    too_early = project.call("-s", "publish", program=nox, expect=2)
    assert "there is no run" in too_early.stderr

    project.run(expect=0)
    project.call("-s", "publish", program=nox, expect=0)
    assert "check.py" in (project.folder / "site/index.html").read_text()
