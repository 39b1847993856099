import json
from dataclasses import replace

import pytest
from support.made_up_runs import broken, cell, not_run, result, run, store

from repromatrix.report.formats.support import render
from repromatrix.report.grid import Grid
from repromatrix.report.marks import State
from repromatrix.report.support import Support, as_ranges, support_on
from repromatrix.results.merge import merge
from repromatrix.results.records import Status
from repromatrix.results.store import read_run

CPU = cell(torch="2.5.1+cu124")
GPU = cell(torch="2.5.1+cu124", cuda="12.4")
PASS = result(CPU, "a.py")


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (run([CPU], [PASS, result(CPU, "b.py", "skip")]), Support.SUPPORTED),
        (run([CPU], [PASS, result(CPU, "b.py", "fail", known="xfail")]), Support.SUPPORTED),
        (run([CPU], [PASS, result(CPU, "b.py", "fail", known="nan")]), Support.KNOWN_ISSUES),
        (run([CPU], [PASS, result(CPU, "b.py", "flaky")]), Support.FAILS),
        (run([CPU], [PASS, result(CPU, "b.py", "error")]), Support.UNJUDGED),
        (run([CPU], [PASS, result(CPU, "b.py", "not-run")]), Support.INCOMPLETE),
        (run([CPU], [PASS], left_out=["b.py"]), Support.INCOMPLETE),
        (run([CPU], [PASS], finished=False), Support.INCOMPLETE),
        (run([CPU, GPU], [PASS, result(GPU, "b.py")]), Support.INCOMPLETE),
        (run([CPU], [result(CPU, "a.py", "skip")]), Support.UNTESTED),
        (run([GPU], [result(GPU, "a.py", used_gpu=False)]), Support.UNTESTED),
    ],
)
def test_a_stack_is_supported_only_on_evidence(made, expected):
    grid = Grid(made)
    assert support_on(grid, grid.columns[0]) is expected


@pytest.mark.parametrize(
    ("releases", "expected"),
    [
        (["2.3.1", "2.4.1", "2.5.1"], ["2.3.1", "2.4.1", "2.5.1"]),
        (["2.10.0", "2.4.1", "2.3.1", "2.4.0"], ["2.3.1 to 2.4.1", "2.10.0"]),
        (["9.0.0", "9.0.1", "9.0.2"], ["9.0.0", "9.0.1", "9.0.2"]),
    ],
)
def test_a_range_spans_no_release_that_did_not_run(releases, expected):
    assert as_ranges(releases) == expected


def test_the_lines_say_what_is_supported_what_was_tested_and_what_did_not_run():
    old, middle, new = (replace(cell(torch=torch), projects=["ours 1.0"]) for torch in ("2.3.1", "2.5.1", "2.9.1"))
    cells = [old, middle, new, not_run("x", "no GPU", torch="2.6.0"), broken("y", "no", torch="2.7.0")]
    results = [result(old, "a.py"), result(middle, "a.py", "fail"), result(new, "a.py")]

    assert render(run(cells, results, commits=["1a2b3c4"])).splitlines() == [
        "- **Supported:** torch 2.3.1 and 2.9.1 (CPU, Python 3.11)",
        "",
        "| Stack | Verdict | Tests |",
        "| --- | --- | --- |",
        "| torch 2.3.1, CPU, Python 3.11 | supported | 1 passed |",
        "| torch 2.5.1, CPU, Python 3.11 | fails | 1 new failure |",
        "| torch 2.9.1, CPU, Python 3.11 | supported | 1 passed |",
        "| torch 2.6.0 (as declared) | not tested | none ran |",
        "| torch 2.7.0 (as declared) | could not be judged | none ran |",
        "",
        "Tested ours 1.0, commit 1a2b3c4 on 2026-03-01 02:00 UTC. Nothing is claimed for any other release.",
    ]


def test_a_stack_that_fails_on_one_of_two_hosts_is_not_supported(tmp_path):
    store(run([CPU], [PASS]), tmp_path / "a")
    store(run([CPU], [result(CPU, "a.py", "fail")]), tmp_path / "b")
    grid = Grid(merge([tmp_path / "a", tmp_path / "b"], tmp_path / "merged").run)
    assert [support_on(grid, column) for column in grid.columns] == [Support.FAILS, Support.FAILS]


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_suite_that_cannot_start_on_one_stack_takes_nothing_from_another(tmp_path, is_merged):
    old = cell(torch="2.3.1")
    passed, broke = result(CPU, "tests/test_a.py::test"), result(old, "tests", "fail")
    made = run([CPU, old], [passed, broke])
    if is_merged:
        store(run([CPU], [passed]), tmp_path / "a")
        store(run([old], [broke]), tmp_path / "b")
        made = merge([tmp_path / "a", tmp_path / "b"], tmp_path / "merged").run
    grid = Grid(made)
    (working,) = (column for column in grid.columns if column.cell.id == CPU.id)
    assert support_on(grid, working) is Support.SUPPORTED
    assert working.mark("tests").state is working.mark_of_case("tests").state is State.PASS


@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize(
    ("status", "header"),
    [(Status.RAN, {"finished": False}), (Status.RAN, {"left_out": ["tests"]}), (Status.ERROR, {})],
    ids=["unfinished", "partial", "cell error"],
)
def test_a_suites_end_is_no_pass_on_a_stack_that_did_not_reach_it(tmp_path, status, header, is_merged):
    cut_short, old = replace(CPU, status=status), cell(torch="2.3.1")
    passed, crashed = result(cut_short, "tests/test_a.py::test"), result(old, "tests", "crash")
    made = run([cut_short, old], [passed, crashed], **header)
    if is_merged:
        store(run([cut_short], [passed], **header), tmp_path / "a")
        store(run([old], [crashed]), tmp_path / "b")
        made = merge([tmp_path / "a", tmp_path / "b"], tmp_path / "merged").run
    (column,) = (column for column in Grid(made).columns if column.cell.id == CPU.id)
    assert column.mark("tests").state is column.mark_of_case("tests").state is State.NOT_RUN


def test_a_claim_comes_with_its_cells_warning():
    warned = replace(CPU, warnings=["the lower bound numpy 1.17 was not tested"])
    lines = render(run([warned], [result(warned, "a.py")])).splitlines()
    assert "On torch 2.5.1, CPU, Python 3.11: the lower bound numpy 1.17 was not tested" in lines


def test_the_first_releases_run_of_only_some_repros_is_not_fully_tested(tmp_path):
    folder = store(run([CPU], [PASS], partial=True), tmp_path).folder
    start = json.loads((folder / "run.json").read_text())
    del start["left_out"]
    (folder / "run.json").write_text(json.dumps(start))

    grid = Grid(read_run(folder))
    assert support_on(grid, grid.columns[0]) is Support.INCOMPLETE
