import pytest
import yaml
from support.paths import REPOSITORY

from repromatrix.cli import init, invoke

WORKFLOWS = {path.stem: yaml.safe_load(path.read_text("utf-8")) for path in REPOSITORY.glob(".github/workflows/*.yml")}
ON = True  # as YAML reads that key


def test_no_pull_request_reaches_a_self_hosted_runner():
    assert set(WORKFLOWS["nightly"][ON]) == {"schedule", "workflow_dispatch"}
    assert {job["runs-on"] for job in WORKFLOWS["tests"]["jobs"].values()} == {"ubuntu-latest"}


def test_only_the_job_that_runs_no_script_may_write():
    nightly = WORKFLOWS["nightly"]
    writers = [job for job in nightly["jobs"].values() if "write" in job.get("permissions", {}).values()]
    assert nightly["permissions"] == {}
    assert [step.get("uses", "").partition("@")[0] for job in writers for step in job["steps"]] == [
        "actions/deploy-pages"
    ]


def test_publishing_never_queues_behind_a_shard():
    jobs = WORKFLOWS["nightly"]["jobs"]
    assert [jobs[name]["needs"] for name in ("publish", "deploy", "verdict")] == [
        "plan",
        "publish",
        ["plan", "publish"],
    ]


def test_no_value_is_pasted_into_a_script():
    steps = [step for workflow in WORKFLOWS.values() for job in workflow["jobs"].values() for step in job["steps"]]
    assert [step for step in steps if "${{" in step.get("run", "")] == []


@pytest.mark.parametrize(
    ("origin", "source", "warns"),
    [
        ("git+https://example.org/fork.git@0abc", "repromatrix @ git+https://example.org/fork.git@0abc", False),
        ("{project}/vendor/repromatrix%201.whl", "./vendor/repromatrix 1.whl", False),
        ("file:///elsewhere/repromatrix.whl", "repromatrix @ file:///elsewhere/repromatrix.whl", True),
    ],
)
def test_init_installs_from_where_this_copy_came(tmp_path, monkeypatch, capsys, origin, source, warns):
    monkeypatch.setattr(init, "installed_from", lambda: origin.format(project=tmp_path.as_uri()))
    assert invoke(["init", str(tmp_path), "--nightly"]) == 0
    written = yaml.safe_load((tmp_path / init.NIGHTLY).read_text("utf-8"))
    assert written["env"]["SOURCE"] == source
    assert written["jobs"] == WORKFLOWS["nightly"]["jobs"]
    assert ("GitHub cannot reach" in capsys.readouterr().out) == warns
