"""`triage` on whole reports, unedited, in containers, against what was measured of each on three releases of torch."""

import json

import pytest
from support.paths import SAMPLES_FOLDER
from support.user_project import UserProject

ISSUES = SAMPLES_FOLDER / "issues"
TRUTH = json.loads((ISSUES / "truth.json").read_text())
DECLINED = {"exported_file_other_release"}  # it needs two releases at once


@pytest.mark.parametrize("name", TRUTH)
def test_each_release_gets_the_true_verdict(tmp_path, name):
    truth = {torch: measured["result"] for torch, measured in TRUTH[name]["measured"].items()}
    done = UserProject(tmp_path).call("triage", ISSUES / f"{name}.md", "--torch", ",".join(truth), "--format=json")
    document = json.loads(done.stdout)
    print(document["comment"])
    verdicts = {cell["declared"]["torch"]: cell["verdict"] for cell in reversed(document["cells"])}
    assert verdicts == (dict.fromkeys(truth, "unclear") if name in DECLINED else truth)
