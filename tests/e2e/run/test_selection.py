"""The daily loop: -k, -x, --failed and --pytest-args, and what a partial run may replace."""

import json

import pytest

TESTS = """
import pytest
def test_first(): pass
def test_broken(): assert False
@pytest.mark.slow
def test_slow(): pass
"""
FILES = {
    "pytest.ini": "[pytest]\nmarkers = slow",
    "repro/test_it.py": TESTS,
    "repro/test_other.py": "def test_other(): pass",
}
AS_REPROS = "matrix: {torch: 2.5.1}"
AS_A_SUITE = f"tests: [repro]\n{AS_REPROS}"


@pytest.fixture(params=[AS_REPROS, AS_A_SUITE], ids=["repros", "suite"])
def project(request, new_project):
    return new_project({**FILES, "matrix.yaml": request.param})


def table_of(project):
    table = project.folder / "results/compatibility.md"
    return table.read_text() if table.exists() else None


def test_a_partial_run_is_the_last_for_report_and_failed_but_not_for_the_table(project):
    whole = project.run(expect=1)
    table = table_of(project)

    again = project.run("--failed", expect=1)
    assert again.outcomes() == {"test_broken": "fail"}
    chosen = project.run("-k", "first or other", expect=0)
    assert chosen.outcomes() == {"test_first": "pass", "test_other": "pass"}
    assert [run.document["partial"] for run in (whole, again, chosen)] == [False, True, True]

    assert table_of(project) == table
    assert project.report().outcomes() == chosen.outcomes()
    assert "nothing failed in the last run" in project.call("run", "--failed", expect=5).stderr
    merged = project.call("merge", "results", "--results", "merged", "--format", "json", expect=0)
    assert len(json.loads(merged.stdout)["results"]) == len(whole.results)


def test_x_stops_at_the_first_new_failure_and_the_rest_read_not_run(project):
    report = project.run("-x", "-j", "1", expect=1)
    outcomes = report.outcomes()
    assert [outcomes[test] for test in ("test_first", "test_broken", "test_slow")] == ["pass", "fail", "not-run"]
    assert "-x" in report.by_name("message")["test_slow"]
    assert table_of(project) is None


def test_x_goes_past_a_known_failure(project):
    project.write("known-issues.yaml", "- {id: old, repro: repro/test_it.py, match: assert False}")
    assert project.run("-x", "-j", "1", expect=0).outcomes()["test_slow"] == "pass"


def test_pytest_args_make_a_run_partial_only_if_they_leave_tests_out(project):
    narrowed = project.run(expect=1, REPROMATRIX_PYTEST_ARGS="-m 'not slow' --ignore repro/test_other.py")
    assert narrowed.document["partial"]
    assert [test for test, outcome in narrowed.outcomes().items() if outcome == "not-run"] in (
        ["test_slow", "test_other"],
        ["test_other.py", "test_slow", "test_other"],
    )
    assert table_of(project) is None

    assert not project.run("--pytest-args", "-W error", expect=1).document["partial"]
    assert table_of(project)


def test_the_files_own_pytest_args_never_make_a_run_partial(new_project):
    project = new_project({**FILES, "matrix.yaml": f"pytest-args: -k first\n{AS_A_SUITE}"})
    assert not project.run(expect=0).document["partial"]
    assert table_of(project)


def test_k_takes_a_script_by_its_path(new_project):
    project = new_project({"repro/nan_bug.py": "print(1)", "repro/other.py": "raise SystemExit(1)"})
    assert project.run("-k", "nan", expect=0).outcomes() == {"nan_bug.py": "pass"}
    assert "is not an expression" in project.call("run", "-k", "nan bug", expect=2).stderr


def test_failed_runs_only_on_the_cells_where_it_did(new_project):
    matrix = "matrix: {torch: 2.5.1, env: {BREAK: [null, 1]}}"
    files = {"matrix.yaml": matrix, "bug.py": "import os\nassert 'BREAK' not in os.environ", "repro/fine.py": "1/1"}
    project = new_project(files)
    project.run("bug.py", "repro", expect=1)
    (result,) = project.run("--failed", expect=1).results
    assert result["repro"] == "bug.py"


def test_x_keeps_a_suites_state_past_a_known_failure(new_project):
    source = """
        seen = []
        def test_known(): seen.append(1); raise ValueError("old")
        def test_needs_state(): assert seen
        def test_new(): assert False
        def test_last(): pass
    """
    issues = "- {id: old, repro: repro/test_it.py, match: ValueError}"
    project = new_project({"matrix.yaml": AS_A_SUITE, "known-issues.yaml": issues, "repro/test_it.py": source})
    assert list(project.run("-x", expect=1).outcomes().values()) == ["fail", "pass", "fail", "not-run"]


def test_leaving_out_what_cannot_even_be_collected_makes_a_run_partial(project):
    project.write("repro/test_aborts.py", "import os\nos.abort()")
    project.write("repro/test_other.py", "def test_other(no_such_fixture): pass")
    report = project.run("--pytest-args", "--ignore repro/test_aborts.py -k 'not other and not broken'", expect=0)
    assert report.document["partial"]
    not_run = {name for name, outcome in report.outcomes().items() if outcome == "not-run"}
    assert not_run >= {"test_aborts.py", "test_other", "test_broken"}


def test_a_test_that_its_script_calls_was_not_left_out(new_project):
    project = new_project({"repro/test_it.py": "def test_a(): pass\nif __name__ == '__main__': test_a()"})
    assert not project.run("--pytest-args", "-W error", expect=0).document["partial"]


def test_failed_keeps_the_last_runs_suite_and_tells_of_a_test_that_is_gone(new_project):
    main = "if __name__ == '__main__': raise SystemExit(1)"
    project = new_project({"tests/test_it.py": f"def test_a(): 1/0\ndef test_b(): 1/0\n{main}"})
    project.run("--tests", "tests", expect=1)
    project.write("tests/test_it.py", f"def test_a(): pass\ndef test_renamed(): 1/0\n{main}")
    assert project.run("--failed", expect=0).outcomes() == {"test_a": "pass", "test_b": "not-run"}
