"""The other commands, on the portable path."""

import json
import sys

import pytest

from repromatrix.incell.observed import THIS_SYSTEM

TWO_CELLS = "matrix: {interpreter: '${MY_PYTHON}', env: {SIZE: [1, 200]}}"


def test_a_cell_runs_only_on_the_system_that_it_demands(project):
    project.write("matrix.yaml", "matrix: {interpreter: '${MY_PYTHON}', os: [ubuntu-latest, windows-2022, macos-14]}")
    project.write("repro/a.py", "print(1)")
    planned = json.loads(project.call("plan", "--format=json", expect=0).stdout)["cells"]
    assert [cell["declared"]["os"] for cell in planned if cell["runnable"]] == [THIS_SYSTEM]
    observed = [cell["observed"].get("os") for cell in project.run(expect=0).cells.values()]
    assert list(filter(None, observed)) == [THIS_SYSTEM]


def test_shell_starts_the_cells_python(project):
    done = project.call("shell", "here", "--", "python", "-c", "import sys; print(sys.prefix); sys.exit(7)", expect=7)
    assert done.stdout.strip() == sys.prefix


@pytest.mark.parametrize("by", ["output", "memory"])
def test_compare_sees_a_difference(project, by):
    project.write("matrix.yaml", TWO_CELLS)
    project.write("a.py", "import os; print(len(b'x' * int(os.environ['SIZE']) * 2**20))")
    done = project.call("compare", "a.py", "--by", by, "--format=json", expect=1)
    assert [cell["verdict"] for cell in json.loads(done.stdout)["repros"][0]["cells"]] == ["same", "differs"]


def test_a_slow_pattern_of_a_known_issue_is_stopped(project):
    project.write("repro/a.py", "raise ValueError('a' * 99)")
    project.write("known-issues.yaml", "- {id: slow, repro: repro/a.py, match: '(a+)+b'}")
    assert "takes too long" in project.call("run", expect=1).stderr


@pytest.mark.skipif(sys.platform == "linux", reason="they work here")
def test_what_only_linux_has_gets_one_sentence(project):
    project.write("repro/a.py", "print(1)")
    assert "only from Linux" in project.call("run", "--slurm", expect=2).stderr
    assert "Docker Desktop" in project.call("images", expect=2).stderr
    for backend, reason in {"docker": "Docker Desktop", "apptainer": "only on Linux", "auto": "can run"}.items():
        planned = project.call("plan", "--torch=2.5.1", "--backend", backend, expect=0).stdout
        assert reason in planned.partition("\n\n")[0]


@pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")
def test_paths_as_windows_spells_them(project):
    project.write("repro/test_bad.py", "def test_it(): assert 0")
    project.write("repro/known.py", "raise ValueError('known')")
    project.write("repro/ranks.py", "# repromatrix: torchrun 2\nprint(1)")
    project.write("known-issues.yaml", r"- {id: it, repro: repro\known.py, match: known}")
    assert project.run(r"REPRO\KNOWN.py", expect=0).by_name("repro") == {"known.py": "repro/known.py"}
    assert project.run(r"repro\ranks.py").outcomes() == {"ranks.py": "skip"}
    project.write("repro/test_good.py", "def test_it(): pass")
    project.run("--tests=repro", r"--pytest-args=--ignore=repro\test_bad.py", expect=0)
