import json

import pytest
from support.planted_runs import cell, result, run_of, store

from repromatrix.cli import invoke
from repromatrix.results.records import CellRecord
from repromatrix.triage.diff import KINDS, diff_runs

OLD = cell("latest", torch="2.8.0", packages={"numpy": "2.1.3"})
NEW = cell("latest", torch="2.9.1", packages={"numpy": "2.1.3"})


def one(record, outcome, *args, **more):
    return run_of([record], [result(record, outcome, *args, **more)] if outcome else [])


def kinds(diff):
    return [kind for kind in KINDS for _ in getattr(diff, kind)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        *[("pass", failure, ["broke"]) for failure in ("fail", "crash", "timeout", "flaky")],
        *[(failure, "pass", ["fixed"]) for failure in ("fail", "crash", "timeout", "flaky")],
        *[(was, gone, ["lost"]) for was in ("pass", "fail") for gone in ("skip", "error", "not-run", None)],
        *[(gone, now, ["new"]) for now in ("pass", "fail") for gone in ("skip", "error", None)],
        ("fail", "crash", ["changed"]),
        ("fail", "flaky", ["changed"]),
        ("fail", "fail", []),
        ("pass", "pass", []),
        ("skip", "error", []),
    ],
)
def test_each_change_of_outcome(before, after, expected):
    diff = diff_runs(one(OLD, before), one(NEW, after))
    assert kinds(diff) == expected
    assert diff.regressed == (expected == ["broke"])


def test_a_moving_cell_is_followed_across_versions():
    document = diff_runs(one(OLD, "pass"), one(NEW, "fail")).as_json()
    assert document["broke"] == [{"cell": "latest", "repro": "bug.py", "from": "pass", "to": "fail"}]
    assert document["stack"] == [{"cell": "latest", "field": "torch", "from": "2.8.0", "to": "2.9.1"}]


@pytest.mark.parametrize(
    ("before", "changed"),
    [({}, ["torch"]), ({"fingerprints": {}}, ["torch", "fingerprints.rocblas"])],
    ids=["not looked at", "none found"],
)
def test_a_fingerprint_changes_only_where_both_runs_looked(before, changed):
    old, new = cell("own", torch="2.8.0", **before), cell("own", torch="2.9.1", fingerprints={"rocblas": "1f"})
    assert [change.field for change in diff_runs(one(old, "pass"), one(new, "pass")).stack] == changed


def test_a_failure_whose_cell_no_longer_installs_is_lost_and_not_fixed():
    diff = diff_runs(one(OLD, "fail"), run_of([CellRecord("latest", {}, "error", "the install failed")], []))
    assert kinds(diff) == ["lost"]
    assert (diff.lost[0].after, diff.lost[0].note, diff.stack) == ("error", "the install failed", [])


@pytest.mark.parametrize("before", ["pass", "fail"])
def test_a_pass_that_no_longer_opens_the_gpu_is_lost(before):
    gpu = cell(driver="535.1")
    assert kinds(diff_runs(one(gpu, before), one(gpu, "pass", used_gpu=False))) == ["lost"]


def test_a_fix_says_when_the_repro_was_edited():
    assert diff_runs(one(OLD, "fail"), one(OLD, "pass", source="2")).fixed[0].note == "the repro was edited"


def test_each_machine_of_a_fleet_is_compared_with_itself():
    def fleet(driver, *machines):
        cells = [cell("any", gpu=gpu, driver=driver) for gpu, _ in machines]
        return run_of(cells, map(result, cells, [outcome for _, outcome in machines]))

    before = fleet("535.1", ("A100", "pass"), ("V100", "fail"))
    diff = diff_runs(before, fleet("550.1", ("V100", "fail"), ("A100", "pass")))
    assert kinds(diff) == []
    assert {change.field for change in diff.stack} == {"driver"}
    assert kinds(diff_runs(before, fleet("535.1", ("A100", "pass")))) == ["lost"]


def test_the_command(tmp_path, capsys):
    def diff(*arguments):
        return invoke(["diff", "--results", str(tmp_path), *arguments]), capsys.readouterr()

    cases = [f"t.py::test[{case}]" for case in range(20)]
    first = store(run_of([OLD], [result(OLD, "pass", repro=case) for case in cases]), tmp_path)
    code, printed = diff()
    assert code == 2 and "no run before" in printed.err
    second = store(run_of([NEW], [result(NEW, "crash", "SIGSEGV", repro=case) for case in cases]), tmp_path)
    for arguments in ([], [first], [second], [str(tmp_path)], [first, second]):
        code, printed = diff(*arguments)
        assert code == 1
        assert printed.out.splitlines() == [
            f"From {first} to {second}",
            "",
            "latest",
            "  stack: torch 2.8.0 -> 2.9.1",
            "  broke: t.py (20 cases): pass -> crash (SIGSEGV)",
            "",
            "20 broke.",
        ]
    code, printed = diff(second, first, "--format", "json")
    assert (code, len(json.loads(printed.out)["fixed"])) == (0, 20)


def test_a_file_that_stops_importing_breaks_its_tests():
    tests = run_of([OLD], [result(OLD, "pass", repro=f"test_x.py::test_{name}") for name in "ab"])
    broken = one(NEW, "fail", "AttributeError: gone", repro="test_x.py")
    assert kinds(diff_runs(tests, broken)) == ["broke", "broke"]
    assert kinds(diff_runs(broken, tests)) == ["fixed", "fixed"]
