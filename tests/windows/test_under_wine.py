"""Real cells, with Windows' builds of Python, uv and torch."""

import json
import shutil

from support.paths import REPOSITORY
from support.user_project import UserProject
from windows.wine import PYTHON, windows_path

BUG = "padding_row_nan.py"  # fixed in torch 2.5
LIBRARY = """
[project]
name = "mine"
version = "1.0"
dependencies = ["six"]
scripts = {greet = "mine:greet"}
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
ITS_TESTS = """
import subprocess, mine, six, torch

def test_linear():
    torch.nn.Linear(3, 2)(torch.ones(3)).sum().backward()

def test_its_program():
    assert subprocess.check_output(["greet"], text=True) == "hello\\n"
"""


def by_torch(report):
    return {report.cells[result["cell"]]["observed"]["torch"]: result["outcome"] for result in report.results}


def test_the_promises_hold(wine, project):
    tests = windows_path(REPOSITORY / "tests" / "portable")
    done = project.call(tests, "-p", "no:cacheprovider", program=(*wine.wine, PYTHON, "-m", "pytest"), expect=0)
    assert "skipped" not in done.stdout


def test_a_bug_lies_between_two_releases_and_merges_with_linux(project, tmp_path):
    linux = UserProject(tmp_path / "linux")
    for host in (project, linux):
        shutil.copy(REPOSITORY / "repro" / BUG, host.folder)
        host.write("matrix.yaml", f"repros: [{BUG}]\nmatrix: {{torch: [2.3.1, 2.5.1], os: [linux, windows]}}")
    report = project.run(expect=1)
    assert by_torch(report) == {"2.3.1+cpu": "fail", "2.5.1+cpu": "pass"}
    assert report.cells["torch2.3.1-cpu-linux"]["reason"] == "needs Linux, this host runs Windows"
    assert not any(private in project.stored_text().lower() for private in ("c:\\", "c:/", "z:\\", "my pr"))

    linux.run(expect=1)
    linux.call("merge", "results", project.folder / "results", "--results=merged", expect=0)
    assert [result["outcome"] for result in linux.report("merged").results].count("fail") == 2
    for output_format in ("markdown", "csv", "junit", "support"):
        assert "Wine 10" in linux.call("report", "merged", "--format", output_format).stdout
    # Releases that know of no other system read only format 1.
    formats = {
        folder: json.loads(next(linux.folder.glob(f"{folder}/runs/*/run.json")).read_bytes())["format"]
        for folder in ("results", "merged")
    }
    assert formats == {"results": 1, "merged": 2}


def test_bisect_and_compare(project):
    shutil.copy(REPOSITORY / "repro" / BUG, project.folder)
    bisected = json.loads(project.call("bisect", BUG, "--torch=2.4.1..2.5.1", "--format=json", expect=0).stdout)
    assert [(change["before"], change["after"]) for change in bisected["changes"]] == [("2.4.1", "2.5.0")]
    project.write("a.py", "import torch; print(hasattr(torch.nn, 'RMSNorm'))")
    assert "differs" in project.call("compare", "a.py", "--torch=2.3.1,2.5.1", expect=1).stdout


def test_a_librarys_suite(project):
    project.write("pyproject.toml", LIBRARY)
    project.write("src/mine/__init__.py", "def greet():\n    import six, torch\n    print('hello')")
    project.write("tests/test_mine.py", ITS_TESTS)
    project.write("matrix.yaml", "install: [.]\ntests: [tests]\nmatrix: {torch: 2.3.1}")
    assert project.run(expect=0).outcomes() == {"test_linear": "pass", "test_its_program": "pass"}


def test_the_shipped_matrix_through_nox(wine, project):
    project.call("init", expect=0)
    planned = " ".join(project.call("plan", expect=0).stdout.split())
    assert "zluda-on-windows-2.5.1 needs an AMD GPU" in planned
    arguments = ["-s", "matrix", "--", "--cells=torch2.5.1-cpu"]
    project.call(*arguments, program=(*wine.wine, PYTHON, "-m", "nox"), expect=0)
    assert project.report().outcomes()["test_gloo"] == "pass"


def test_doctor_and_shell(project):
    report = project.call("doctor", expect=5).stdout  # its own Python has no torch
    assert "OS: Windows (Wine 10" in report
    done = project.call(
        "shell", "cpu", "--torch=2.5.1", stdin='python -c "import torch; print(6 * 7)"\nexit\n', expect=0
    )
    assert "42" in done.stdout
