"""A project as the released `init --nightly` wrote it still works through its own noxfile and conftest.py."""

import functools
import json
import shutil
import sys

import pytest
from support.released import RELEASED, recorded

USES_CONFTEST = """
    import pytest

    def test_device(device):
        assert device == "cpu"

    @pytest.mark.needs("torch>=2.6")
    def test_needs():
        assert False
"""


def copy_project(project):
    """Return a function that calls nox there."""
    shutil.copytree(RELEASED / "init", project.folder, dirs_exist_ok=True)
    project.write("repro/test_mine.py", USES_CONFTEST)
    return functools.partial(project.call, program=[sys.executable, "-m", "nox"])


def tags_by_session(nox):
    sessions = json.loads(nox("--list", "--json", "-k", "not nothing", expect=0).stdout)
    return {session["session"]: session["tags"] for session in sessions}


@pytest.fixture
def nox(project):
    return copy_project(project)


def test_it_lists_the_same_sessions_with_the_same_tags(nox):
    today = tags_by_session(nox)
    for session, tags in recorded("outputs")["sessions of init"].items():
        assert set(tags) <= set(today[session])


def test_only_the_matrix_session_runs_by_default(nox):
    sessions = json.loads(nox("--list", "--json", expect=0).stdout)
    assert [session["session"] for session in sessions] == ["matrix"]


@pytest.mark.parametrize(
    "arguments",
    [["-s", "cell(torch2.5.1-cpu)", "--"], ["-s", "matrix", "--", "--cells", "torch2.5.1-cpu"]],
    ids=["cell", "matrix"],
)
def test_a_session_runs_a_cell_and_publish_writes_its_site(nox, project, arguments):
    nox(*arguments, "repro/test_mine.py", expect=0)
    assert project.report().outcomes() == {"test_device": "pass", "test_needs": "skip"}
    nox("-s", "publish", expect=0)
    assert "test_mine.py" in (project.folder / "site" / "index.html").read_text(encoding="utf-8")


def test_the_matrix_session_has_the_exit_code_of_run(nox):
    nox("-s", "matrix", "--", "--cells", "no-such-cell", expect=2)
    nox("-s", "matrix", "--", "--cells", "cuda=11.4", expect=5)


def test_register_takes_another_matrix(nox, project):
    project.write("noxfile.py", "from repromatrix.sessions import register\nregister(matrix='other.yaml')")
    project.write("other.yaml", "{repros: [repro/test_mine.py], matrix: {name: other, torch: 2.5.1}}")
    nox("-t", "cpu", expect=0)
    assert list(project.report().cells) == ["other"]
