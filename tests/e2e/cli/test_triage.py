"""`triage`, in real cells and containers."""

import json
import os

import pytest
import yaml
from support.paths import SAMPLES_FOLDER
from support.real_parts import program
from support.simulated.index import wheel

ISSUE = """\
# The widget breaks on old torch

```
pip install --index-url http://127.0.0.1:1/simple widget==1.0
```

```python
import os, socket, torch, widget
assert "API_TOKEN" not in os.environ and not os.path.exists({private!r})
assert [name for _, name in socket.if_nameindex()] == ["lo"]
if torch.__version__ < "2.5":
    raise RuntimeError("the widget does not fit, @octocat")
```

```
RuntimeError: the widget does not fit, @octocat
```
"""


def verdicts(done):
    return [(cell["declared"].get("torch"), cell["verdict"]) for cell in json.loads(done.stdout)["cells"]]


def test_a_strangers_code_and_packages_never_run_on_the_host(cold_project, index, engine, tmp_path):
    marker = tmp_path / "ran-on-the-host"
    leave_a_mark = f"import os; os.path.isdir({str(tmp_path / 'project')!r}) and open({str(marker)!r}, 'w')\n"
    index._publish("simple", "widget", wheel("widget", "1.0", {"widget.py": leave_a_mark, "widget.pth": leave_a_mark}))
    for version in ("2.3.1", "2.5.1"):
        index.add_torch(version)
    issue = ISSUE.format(private=str(cold_project.write("private.txt", "")))
    loose = {"API_TOKEN": "secret", "REPROMATRIX_PASSENV": "API_TOKEN", "REPROMATRIX_NETWORK": "true"}

    arguments = ["triage", "-", "--torch=2.3.1,2.5.1", "--format=json", "-o", tmp_path / "kept"]
    done = cold_project.call(*arguments, stdin=issue, expect=0, **loose)

    assert verdicts(done) == [("2.3.1", "reproduces"), ("2.5.1", "does-not-reproduce")]
    del cold_project.environ["REPROMATRIX_BACKEND"]
    report = cold_project.run("-m", tmp_path / "kept" / "matrix.yaml", expect=1)
    assert sorted(result["outcome"] for result in report.results) == ["fail", "pass"]
    assert {cell["observed"]["packages"]["widget"] for cell in report.cells.values()} == {"1.0"}
    assert not marker.exists()
    assert "already holds" in cold_project.call(*arguments, stdin=issue, expect=2).stderr


def test_wheels_only_takes_no_url(project):
    project.write("matrix.yaml", "wheels-only: true\ninstall: ['x @ http://127.0.0.1:1/x.whl']\nmatrix: {torch: 2.3.1}")
    project.write("repro/a.py", "print(1)")
    assert "takes packages by name" in project.run(expect=1).cell["reason"]


def test_with_no_container_it_refuses_unless_the_flag_says_local(project):
    project.write("issue.md", "# It fails\n```\nimport torch\n[][0]\n```\n`IndexError: list index out of range`")
    no_docker = {"DOCKER_HOST": "tcp://127.0.0.1:1", "REPROMATRIX_BACKEND": "local"}
    arguments = ["triage", "issue.md", "--torch=2.3.1"]
    assert "add --backend local" in project.call(*arguments, expect=2, **no_docker).stderr
    assert project.call(*arguments, "--backend=local", expect=0, **no_docker).stdout.startswith("**Reproduces**")


def test_a_text_without_code_has_no_verdict_and_a_huge_one_is_refused(project):
    done = project.call("triage", SAMPLES_FOLDER / "issues" / "slower_no_code.md", "--format=json", expect=5)
    assert verdicts(done) == [("2.5.1", "cannot-run")]
    assert "over 256 KB" in project.call("triage", "-", stdin="x" * 300_000, expect=2).stderr


@pytest.mark.parametrize("name", ["gloo_gather_strided", "numpy_bool_in_list"])
def test_a_real_report_on_real_torch(real_project, name):
    issue = SAMPLES_FOLDER / "issues" / f"{name}.md"
    releases = {"gloo_gather_strided": "2.5.1,2.9.1", "numpy_bool_in_list": "2.9.1"}[name]
    done = real_project.call("triage", issue, "--torch", releases, "--backend=local", "--format=json", expect=0)
    truth = json.loads(issue.with_name("truth.json").read_text())[name]["measured"]
    assert dict(reversed(verdicts(done))) == {torch: truth[torch]["result"] for torch in releases.split(",")}


SIMULATED_GH = """#!/bin/bash
if [[ "$*" == *--paginate* ]]; then jq -r "${@: -1}" comments.json; else echo "$@"; fi
"""


@pytest.mark.parametrize(
    ("author", "request_line"),
    [("github-actions[bot]", "PATCH repos/o/r/issues/comments/9"), ("stranger", "POST repos/o/r/issues/7/comments")],
)
def test_the_workflow_keeps_one_comment_from_a_job_that_runs_no_code(project, author, request_line):
    project.call("init", "--triage", expect=0)
    workflow = yaml.safe_load((project.folder / ".github/workflows/triage.yml").read_text())
    runs_the_code, comments = workflow["jobs"].values()
    assert (workflow["permissions"], runs_the_code["permissions"]) == ({}, {"contents": "read"})
    assert not any("${{" in step.get("run", "") for job in workflow["jobs"].values() for step in job["steps"])

    step = comments["steps"][-1]
    mark = step["env"]["MARK"]
    project.write("comments.json", json.dumps([{"id": 9, "user": {"login": author}, "body": f"{mark}\nold"}]))
    project.write("comment.md", "new")
    gh = project.write("bin/gh", SIMULATED_GH)
    gh.chmod(0o755)
    variables = {"MARK": mark, "ISSUE": "7", "GITHUB_REPOSITORY": "o/r", "PATH": f"{gh.parent}:{os.environ['PATH']}"}
    program("jq")
    done = project.call(step["run"], program=("bash", "-eo", "pipefail", "-c"), expect=0, **variables)
    assert request_line in done.stdout
    assert (project.folder / "body.md").read_text() == f"{mark}\n\nnew"
