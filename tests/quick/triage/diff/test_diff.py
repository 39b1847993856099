import json

import pytest
from support.planted_runs import cell, result, run_of, store

from repromatrix.cli import invoke
from repromatrix.errors import ExitCode
from repromatrix.results.records import CellRecord, Status
from repromatrix.triage.diff import diff_runs
from repromatrix.triage.diff.text import diff_lines

OLD = cell("latest", torch="2.8.0", packages={"numpy": "2.1.3"})
NEW = cell("latest", torch="2.9.1", packages={"numpy": "2.1.3"})
FAILURES = ["fail", "crash", "timeout", "flaky"]


def run_with(record, outcome, message=None, **fields):
    """Return a run of one cell with one result, or with none if `outcome` is None."""
    if outcome is None:
        return run_of([record], [])
    return run_of([record], [result(record, outcome, message, **fields)])


def kinds(diff):
    return [kind for kind, _ in diff.changes()]


def check_change(before, after, expected_kinds):
    diff = diff_runs(run_with(OLD, before), run_with(NEW, after))
    assert kinds(diff) == expected_kinds


@pytest.mark.parametrize("failure", FAILURES)
def test_a_pass_that_starts_to_fail_broke(failure):
    check_change("pass", failure, ["broke"])


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_that_starts_to_pass_is_fixed(failure):
    check_change(failure, "pass", ["fixed"])


@pytest.mark.parametrize("before", ["pass", "fail"])
@pytest.mark.parametrize("after", ["skip", "error", "not-run", None])
def test_a_result_that_is_no_longer_measured_is_lost(before, after):
    check_change(before, after, ["lost"])


@pytest.mark.parametrize("before", ["skip", "error", None])
@pytest.mark.parametrize("after", ["pass", "fail"])
def test_a_result_that_was_not_measured_before_is_new(before, after):
    check_change(before, after, ["new"])


@pytest.mark.parametrize("after", ["crash", "flaky"])
def test_a_failure_with_another_outcome_has_changed(after):
    check_change("fail", after, ["changed"])


@pytest.mark.parametrize(("before", "after"), [("fail", "fail"), ("pass", "pass"), ("skip", "error")])
def test_an_equal_or_unmeasured_outcome_is_no_change(before, after):
    check_change(before, after, [])


def test_a_moving_cell_is_followed_across_versions():
    document = diff_runs(run_with(OLD, "pass"), run_with(NEW, "fail")).as_json()
    assert document["broke"] == [{"cell": "latest", "repro": "bug.py", "from": "pass", "to": "fail"}]
    assert document["stack"] == [{"cell": "latest", "field": "torch", "from": "2.8.0", "to": "2.9.1"}]


@pytest.mark.parametrize(
    ("observed_before", "changed_fields"),
    [({}, ["torch"]), ({"fingerprints": {}}, ["torch", "fingerprints.rocblas"])],
    ids=["not looked at", "none found"],
)
def test_a_fingerprint_changes_only_where_both_runs_looked(observed_before, changed_fields):
    old = cell("own", torch="2.8.0", **observed_before)
    new = cell("own", torch="2.9.1", fingerprints={"rocblas": "1f"})
    diff = diff_runs(run_with(old, "pass"), run_with(new, "pass"))
    assert [change.field for change in diff.stack] == changed_fields


def test_a_failure_whose_cell_no_longer_installs_is_lost_and_not_fixed():
    not_installed = CellRecord("latest", {}, Status.ERROR, "the install failed")
    diff = diff_runs(run_with(OLD, "fail"), run_of([not_installed], []))
    assert kinds(diff) == ["lost"]
    assert diff.lost[0].after == "error"
    assert diff.lost[0].note == "the install failed"
    assert diff.stack == []


@pytest.mark.parametrize("before", ["pass", "fail"])
def test_a_pass_that_no_longer_opens_the_gpu_is_lost(before):
    gpu_cell = cell(driver="535.1")
    diff = diff_runs(run_with(gpu_cell, before), run_with(gpu_cell, "pass", used_gpu=False))
    assert kinds(diff) == ["lost"]


def test_the_summary_calls_a_lost_result_no_longer_measured():
    before = run_with(OLD, "pass")
    after = run_with(OLD, "skip", "needs cuda")
    lines = list(diff_lines(diff_runs(before, after), before, after))
    assert lines[-3:] == ["  lost: bug.py: pass -> skip (needs cuda)", "", "1 no longer measured."]


def test_a_fix_says_when_the_repro_was_edited():
    diff = diff_runs(run_with(OLD, "fail"), run_with(OLD, "pass", source="2"))
    assert diff.fixed[0].note == "the repro was edited"


def fleet_run(driver, **outcomes_by_gpu):
    """Return a run in which one cell ran on a machine with each of these GPUs."""
    cells = [cell("any", gpu=gpu, driver=driver) for gpu in outcomes_by_gpu]
    results = [result(record, outcomes_by_gpu[record.observed["gpu"]]) for record in cells]
    return run_of(cells, results)


def test_each_machine_of_a_fleet_is_compared_with_itself():
    before = fleet_run("535.1", A100="pass", V100="fail")
    after = fleet_run("550.1", V100="fail", A100="pass")
    diff = diff_runs(before, after)
    assert kinds(diff) == []
    assert {change.field for change in diff.stack} == {"driver"}


def test_the_result_of_a_machine_that_left_the_fleet_is_lost():
    before = fleet_run("535.1", A100="pass", V100="fail")
    after = fleet_run("535.1", A100="pass")
    assert kinds(diff_runs(before, after)) == ["lost"]


def test_a_file_that_stops_importing_breaks_its_tests():
    passes = [result(OLD, "pass", repro="test_x.py::test_a"), result(OLD, "pass", repro="test_x.py::test_b")]
    importing = run_of([OLD], passes)
    broken = run_with(NEW, "fail", "AttributeError: gone", repro="test_x.py")
    assert kinds(diff_runs(importing, broken)) == ["broke", "broke"]
    assert kinds(diff_runs(broken, importing)) == ["fixed", "fixed"]


def store_twenty_cases(folder, record, outcome, message=None):
    results = [result(record, outcome, message, repro=f"t.py::test[{case}]") for case in range(20)]
    return store(run_of([record], results), folder)


def diff_command(folder, *arguments):
    return invoke(["diff", "--results", str(folder), *arguments])


def test_the_command_needs_two_runs(tmp_path, capsys):
    store_twenty_cases(tmp_path, OLD, "pass")
    assert diff_command(tmp_path) == ExitCode.BAD_INPUT
    assert "no run before" in capsys.readouterr().err


def test_the_command_finds_the_same_two_runs_however_they_are_named(tmp_path, capsys):
    first = store_twenty_cases(tmp_path, OLD, "pass")
    second = store_twenty_cases(tmp_path, NEW, "crash", "SIGSEGV")
    for arguments in ([], [first], [second], [str(tmp_path)], [first, second]):
        assert diff_command(tmp_path, *arguments) == ExitCode.FAILED
        assert capsys.readouterr().out.splitlines() == [
            f"From {first} to {second}",
            "",
            "latest",
            "  stack: torch 2.8.0 -> 2.9.1",
            "  broke: t.py (20 cases): pass -> crash (SIGSEGV)",
            "",
            "20 broke.",
        ]


def test_the_command_compares_runs_in_the_order_given(tmp_path, capsys):
    first = store_twenty_cases(tmp_path, OLD, "pass")
    second = store_twenty_cases(tmp_path, NEW, "crash", "SIGSEGV")
    assert diff_command(tmp_path, second, first, "--format", "json") == ExitCode.OK
    document = json.loads(capsys.readouterr().out)
    assert len(document["fixed"]) == 20
