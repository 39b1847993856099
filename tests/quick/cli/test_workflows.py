import pytest
import yaml
from support.paths import REPOSITORY

from repromatrix.cli import init, invoke

ON = True  # as YAML reads that key


def load_workflow(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


WORKFLOWS = {path.stem: load_workflow(path) for path in REPOSITORY.glob(".github/workflows/*.yml")}
NIGHTLY = WORKFLOWS["nightly"]


def test_no_pull_request_reaches_a_self_hosted_runner():
    assert set(NIGHTLY[ON]) == {"schedule", "workflow_dispatch"}
    test_jobs = WORKFLOWS["tests"]["jobs"].values()
    assert {job["runs-on"] for job in test_jobs} == {"ubuntu-latest"}


def test_only_the_job_that_runs_no_script_may_write():
    steps_that_may_write = []
    for job in NIGHTLY["jobs"].values():
        if "write" in job.get("permissions", {}).values():
            steps_that_may_write += job["steps"]
    actions = [step.get("uses", "").partition("@")[0] for step in steps_that_may_write]
    assert NIGHTLY["permissions"] == {}
    assert actions == ["actions/deploy-pages"]


def test_publishing_never_queues_behind_a_shard():
    jobs = NIGHTLY["jobs"]
    assert jobs["publish"]["needs"] == "plan"
    assert jobs["deploy"]["needs"] == "publish"
    assert jobs["verdict"]["needs"] == ["plan", "publish"]


@pytest.mark.parametrize("name", sorted(WORKFLOWS))
def test_no_value_is_pasted_into_a_script(name):
    for job in WORKFLOWS[name]["jobs"].values():
        for step in job["steps"]:
            assert "${{" not in step.get("run", "")


@pytest.mark.parametrize(
    ("origin", "requirement", "warns"),
    [
        ("git+https://example.org/fork.git@0abc", "repromatrix @ git+https://example.org/fork.git@0abc", False),
        ("{project}/vendor/repromatrix%201.whl", "./vendor/repromatrix 1.whl", False),
        ("file:///elsewhere/repromatrix.whl", "repromatrix @ file:///elsewhere/repromatrix.whl", True),
    ],
)
def test_init_installs_from_where_this_copy_came(tmp_path, monkeypatch, capsys, origin, requirement, warns):
    monkeypatch.setattr(init, "installed_from", lambda: origin.format(project=tmp_path.as_uri()))
    assert invoke(["init", str(tmp_path), "--nightly"]) == 0
    written = load_workflow(tmp_path / init.NIGHTLY)
    assert written["env"]["SOURCE"] == requirement
    assert written["jobs"] == NIGHTLY["jobs"]
    assert ("GitHub cannot reach" in capsys.readouterr().out) == warns
