import threading
from pathlib import Path

import pytest
import yaml
from support.paths import REPOSITORY

from repromatrix.cli import init, invoke
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.uv import Uv
from repromatrix.matrix.file.load import load_settings

ON = True  # as YAML reads that key


def load_workflow(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


WORKFLOWS = {path.stem: load_workflow(path) for path in REPOSITORY.glob(".github/workflows/*.yml")}
NIGHTLY = WORKFLOWS["nightly"]


def test_no_pull_request_reaches_a_self_hosted_runner():
    assert set(NIGHTLY[ON]) == {"schedule", "workflow_dispatch"}
    test_jobs = [*WORKFLOWS["tests"]["jobs"].values(), *WORKFLOWS["pull-requests"]["jobs"].values()]
    labels = {job["runs-on"] for job in test_jobs} - {"${{ matrix.os }}"}
    labels.update(WORKFLOWS["tests"]["jobs"]["other-systems"]["strategy"]["matrix"]["os"])
    assert labels <= {"ubuntu-latest", "ubuntu-24.04", "windows-latest", "macos-latest"}


def test_only_the_job_that_runs_no_script_may_write():
    steps_that_may_write = []
    for job in NIGHTLY["jobs"].values():
        if "write" in job.get("permissions", {}).values():
            steps_that_may_write += job["steps"]
    actions = [step.get("uses", "").partition("@")[0] for step in steps_that_may_write]
    assert NIGHTLY["permissions"] == {}
    assert actions == ["actions/deploy-pages"]


def test_the_job_that_may_cancel_runs_none_of_the_repositorys_code():
    (job,) = WORKFLOWS["nightly-deadline"]["jobs"].values()
    assert job["permissions"] == {"actions": "write"}
    assert not any("uses" in step for step in job["steps"])


@pytest.mark.parametrize("name", sorted(WORKFLOWS))
def test_no_job_is_paid_to_wait_or_to_hang(name):
    for job in WORKFLOWS[name]["jobs"].values():
        assert any("timeout-minutes" in part for part in (job, *job["steps"]))
        assert not any("sleep" in step.get("run", "") for step in job["steps"])


def test_hosted_shards_cache_the_folder_that_downloads_go_to(monkeypatch):
    for name in ("XDG_CACHE_HOME", "REPROMATRIX_CACHE"):
        monkeypatch.delenv(name, raising=False)
    uv = Uv(Cache(cache_folder(load_settings(None, {})), threading.Event()))
    (restore,) = [step for step in NIGHTLY["jobs"]["shard"]["steps"] if step.get("id") == "restore"]
    assert Path(restore["with"]["path"]).expanduser().resolve() == uv.folder


@pytest.mark.parametrize("name", sorted(WORKFLOWS))
def test_no_value_is_pasted_into_a_script(name):
    for job in WORKFLOWS[name]["jobs"].values():
        for step in job["steps"]:
            assert "${{" not in step.get("run", "")


@pytest.mark.parametrize(
    ("origin", "source", "advice"),
    [
        ("git+https://example.org/fork.git@0abc", "repromatrix @ {origin}", "If it is private"),
        ("git+ssh://git@example.org/file:fork.git@0abc", "repromatrix @ {origin}", "have no ssh key"),
        ("{project}/vendor/repromatrix%201.whl", "./vendor/repromatrix 1.whl", "so commit that"),
        ("file:///elsewhere/repromatrix.whl", "repromatrix @ {origin}", "GitHub cannot reach this copy"),
        ("git+file:///elsewhere@0abc", "repromatrix @ {origin}", "GitHub cannot reach this copy"),
    ],
)
def test_init_installs_from_where_this_copy_came(tmp_path, monkeypatch, capsys, origin, source, advice):
    monkeypatch.setattr(init, "installed_from", lambda: origin.format(project=tmp_path.as_uri()))
    assert invoke(["init", str(tmp_path), "--nightly"]) == 0
    written = load_workflow(tmp_path / init.NIGHTLY)
    assert written["env"]["SOURCE"] == source.format(origin=origin)
    assert written["jobs"] == NIGHTLY["jobs"]
    assert load_workflow(tmp_path / init.DEADLINE) == WORKFLOWS["nightly-deadline"]
    printed = capsys.readouterr().out
    assert advice in printed
    assert "after 60 days" in printed


@pytest.mark.parametrize(("folder", "warns"), [(".", False), ("below", True)])
def test_init_warns_of_a_workflow_below_the_top_of_its_repository(tmp_path, capsys, folder, warns):
    (tmp_path / ".git").mkdir()
    assert invoke(["init", str(tmp_path / folder), "--nightly"]) == 0
    assert ("only at the top of a repository" in capsys.readouterr().out) == warns


def test_init_sets_no_deadline_on_a_nightly_that_it_did_not_write(tmp_path):
    nightly = tmp_path / init.NIGHTLY
    nightly.parent.mkdir(parents=True)
    nightly.write_text("name: mine")
    assert invoke(["init", str(tmp_path), "--nightly"]) == 0
    assert not (tmp_path / init.DEADLINE).exists()
