"""The least that a host and a cell may have."""

import sys

from support.real_parts import missing

WITHOUT_INSTALLERS = """\
import runpy, sys
sys.modules.update(nox=None, docker=None, uv=None)
runpy.run_module("repromatrix", run_name="__main__")
"""


def test_an_interpreter_cell_needs_neither_nox_nor_docker_nor_uv(project, tmp_path):
    project.write("repro/bug.py", "assert 1 == 2")
    project.write("repro/test_it.py", "def test_fine(): pass")
    project.environ.update(PATH=str(tmp_path), REPROMATRIX_BACKEND="auto")
    program = [sys.executable, "-c", WITHOUT_INSTALLERS]

    report = project.run("repro", "--interpreter", sys.executable, program=program)

    assert report.outcomes() == {"bug.py": "fail", "test_fine": "pass"}


def test_every_isolation_works_on_python_3_8(real_project):
    real_project.write("matrix.yaml", "matrix: {python: 3.8}")
    real_project.write("repro/old.py", "import sys\nassert sys.version_info[:2] == (3, 8)")
    real_project.write("repro/test_it.py", "def test_cpu(device): assert device == 'cpu'\ndef test_new(): {} | {}")
    for isolation in ("fork", "fresh", "xdist"):
        report = real_project.run("--isolation", isolation)
        if report.cell["status"] == "not-run":
            missing(report.cell["reason"])
        assert report.outcomes() == {"old.py": "pass", "test_cpu": "pass", "test_new": "fail"}
        assert report.by_name("isolation")["test_new"] == isolation
        assert report.by_name("message")["test_new"].startswith("TypeError")
