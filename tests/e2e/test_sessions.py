"""The nox sessions that `repromatrix.sessions` registers, run by the real nox."""

import functools
import sys

import pytest

NOXFILE = """
    import nox, repromatrix.sessions
    repromatrix.sessions.register("matrix.yaml")

    @nox.session(python=False, default=False)
    def own(session): pass
"""
MATRIX = """
    matrix:
      - {name: a-2.1, torch: 2.5.1}
      - {name: a-2.10, torch: 2.6.0}
      - {name: b, rocm: 6.4, gpu: gfx1}
"""


@pytest.fixture
def nox(project):
    """A function that calls nox, in a project whose repro fails on a-2.1 and passes on a-2.10."""
    project.write("noxfile.py", NOXFILE)
    project.write("matrix.yaml", MATRIX)
    project.write("repro/new_enough.py", "import torch\nassert torch.__version__ >= '2.6'")
    return functools.partial(project.call, program=[sys.executable, "-m", "nox"])


def reasons_or_statuses(report):
    return [cell["reason"] or cell["status"] for cell in report.cells.values()]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 1),
        (["--cells", "a-2.10"], 0),
        (["--cells", "b"], 5),
        (["--cells", "c"], 2),
        (["--cells", "a-2.10,b", "--strict"], 1),
    ],
)
def test_the_matrix_session_has_the_exit_code_of_run(nox, arguments, code):
    assert nox("-s", "matrix", "--", *arguments).returncode == code


@pytest.mark.parametrize("parallel", [[], ["-j", "2"]])
def test_the_cell_sessions_of_one_call_share_one_run(nox, project, parallel):
    nox("-t", "cpu", *parallel, expect=1)

    runs = list(project.folder.glob("results/runs/*"))
    assert len(runs) == 1
    report = project.report()
    assert reasons_or_statuses(report) == ["ran", "ran", "not selected"]
    outcomes = sorted((result["cell"], result["outcome"]) for result in report.results)
    assert outcomes == [("a-2.1", "fail"), ("a-2.10", "pass")]


@pytest.mark.parametrize("parallel", [[], ["-j", "2"]])
def test_a_cell_session_runs_that_cell_alone(nox, project, parallel):
    nox("-s", "cell(a-2.10)", *parallel, expect=0)
    assert reasons_or_statuses(project.report()) == ["not selected", "ran", "not selected"]


def test_the_session_of_a_cell_that_cannot_run_fails_and_says_why(nox):
    done = nox("-t", "rocm", expect=1)
    assert "needs an AMD GPU" in done.stdout


def test_a_wrong_matrix_fails_only_our_sessions_and_installs_nothing(nox, project, tmp_path):
    project.write("matrix.yaml", "timeout: 5\nmatrix:\n  torhc: [2.5.1]\n")
    cache = tmp_path / "cache"

    nox("-s", "own", expect=0)
    for arguments in (["-s", "matrix"], ["-t", "cpu"]):
        errors = nox(*arguments, expect=2, REPROMATRIX_CACHE=str(cache)).stderr
        assert errors.count("matrix.yaml:3: ") == 1
        assert "Did you mean 'torch'?" in errors

    assert not cache.exists()
    assert not (project.folder / "results").exists()
