import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up_runs import broken, cell, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.errors import InputError
from repromatrix.report.grid import Grid
from repromatrix.results.join import DISAGREEMENT
from repromatrix.results.merge import merge
from repromatrix.results.records import Absence, Status
from repromatrix.results.store import find_run, read_log, read_source, run_folders

OLD = cell(torch="2.3.1")
NEW = cell(torch="2.9.1")


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shard(tmp_path):
    def shard(name, cells, results=(), logs=None, sources=None, **header):
        store(run(cells, results, **header), tmp_path / name, logs, sources)
        return tmp_path / name

    return shard


def left_out(record, reason=Absence.NOT_SELECTED):
    return not_run(record.id, reason, **record.declared)


def content(merged):
    """Return all that a run says, with each log's text in place of its path."""
    records = [replace(record, log=read_log(merged, record.log)) for record in merged.cells + merged.results]
    return records, merged.header.started, merged.finished, merged.header.known_issues


def test_shards_become_one_run_that_needs_them_no_more(shard, tmp_path):
    failure = result(NEW, "a.py", "fail", "no")
    cpu = shard("cpu", [OLD, left_out(NEW, "needs a GPU")], [result(OLD, "a.py")], partial=True, day="2026-03-02")
    gpu = shard(
        "gpu", [left_out(OLD), NEW], [failure], logs={"a.py": "the log"}, sources={"a.py": "assert 0"}, partial=True
    )

    merged = merge([cpu, gpu], tmp_path / "all").run
    shutil.rmtree(gpu)

    assert merged.cells == [OLD, NEW]
    assert [answer.outcome for answer in merged.results] == ["pass", "fail"]
    assert (tmp_path / "all" / merged.results[1].log).read_text() == "the log"
    assert read_source(merged, failure.source) == "assert 0"
    assert merged.header.started == "2026-03-01T02:00:00Z"
    assert merged.finished == "2026-03-02T02:10:00Z"
    assert not merged.header.partial


def test_a_named_cell_stays_named(shard, tmp_path):
    named = replace(cell(torch="2.5.1"), named=True)  # its name is the id that it would have had anyway
    merged = merge([shard("only", [named, OLD])], tmp_path / "all").run
    assert [record.named for record in merged.cells] == [True, False]

    start = json.loads((merged.folder / "run.json").read_text())
    assert [planned["named"] for planned in start["cells"]] == [True, False]


def test_a_real_reason_beats_not_selected(shard, tmp_path):
    reasons = [Absence.NOT_SELECTED, "torch 2.3.1 has no such build", Absence.PENDING]
    shards = [shard(str(number), [left_out(OLD, reason)]) for number, reason in enumerate(reasons)]
    (merged_cell,) = merge(shards, tmp_path / "all").run.cells
    assert merged_cell.reason == "torch 2.3.1 has no such build"


def outcomes_in(column):
    return {repro: answer.outcome for repro, answer in column.results.items()}


def test_hosts_that_disagree_on_one_stack_are_both_shown(shard, tmp_path):
    good = shard("good", [NEW], [result(NEW, "a.py"), result(NEW, "b.py")])
    bad = shard("bad", [NEW], [result(NEW, "a.py", "crash", "SIGSEGV"), result(NEW, "b.py")])
    grid = Grid(merge([good, bad], tmp_path / "all").run)
    first, second = grid.columns
    assert outcomes_in(first) == {"a.py": "crash", "b.py": "pass"}
    assert outcomes_in(second) == {"a.py": "pass"}
    assert [column.cell.stack for column in grid.columns] == [NEW.stack, f"{NEW.stack}~2"]
    assert [column.cell.warnings for column in grid.columns] == [[DISAGREEMENT]] * 2
    assert grid.coverage == "1 of 1 cell measured"


def test_an_address_in_a_message_is_no_disagreement(shard, tmp_path):
    first = shard("first", [NEW], [result(NEW, "a.py", "fail", "bad pointer 0x7fa0")])
    second = shard("second", [NEW], [result(NEW, "a.py", "fail", "bad pointer 0x7fb8")])
    assert merge([first, second], tmp_path / "all").run.cells == [NEW]


@pytest.mark.parametrize(
    ("first_message", "second_message", "is_same_failure"),
    [
        ("bad pointer 0x7fa0", "bad pointer 0x7FB8", True),
        ("differs by 0.25", "differs by 3e-05", True),
        ("cannot open /data/a/x.pt", "cannot open /mnt/x.pt", True),
        ("CUDA error 803", "CUDA error 804", False),
        ("exit status 1", "exit status 2", False),
        ("not implemented for float16", "not implemented for float64", False),
    ],
)
def test_merge_and_diff_agree_on_what_is_the_same_failure(
    shard, tmp_path, capsys, first_message, second_message, is_same_failure
):
    first = shard("first", [NEW], [result(NEW, "a.py", "fail", first_message)])
    second = shard("second", [NEW], [result(NEW, "a.py", "fail", second_message)])

    merged = merge([first, second], tmp_path / "all").run
    merge_sees_one_failure = len(merged.results) == 1
    invoke(["diff", "first", "second"])
    diff_sees_one_failure = "a.py" not in capsys.readouterr().out

    assert merge_sees_one_failure is is_same_failure
    assert diff_sees_one_failure is is_same_failure


def test_errors_on_other_hosts_stay_beside_a_measurement(shard, tmp_path):
    driver = shard("803", [broken(NEW.id, "803")], logs={NEW.id: "log 803"})
    disk = shard("disk", [broken(NEW.id, "disk")], logs={NEW.id: "log disk"})
    ran = shard("ran", [NEW], [result(NEW, "a.py")])
    merged = merge([driver, disk, ran], tmp_path / "all").run
    assert [(record.status, read_log(merged, record.log)) for record in merged.cells] == [
        ("error", "log 803"),
        ("error", "log disk"),
        ("ran", None),
    ]


def test_tests_by_name_replace_a_file_that_was_never_opened(shard, tmp_path):
    killed = shard("killed", [NEW], [result(NEW, "a.py", "not-run", Absence.PENDING)], finished=False)
    whole = shard("whole", [NEW], [result(NEW, "a.py::test")])
    merged = merge([killed, whole], tmp_path / "all").run
    assert [answer.repro for answer in merged.results] == ["a.py::test"]


def any_record_of(usual, host):
    """Return a strategy for what one host may say about a cell."""
    on_another_stack = cell(declared=usual.declared, torch=usual.observed["torch"], python="3.12.1")
    wedged = replace(usual, status=Status.ERROR, reason="wedged")
    return st.sampled_from([usual, usual, usual, on_another_stack, wedged, left_out(usual), broken(usual.id, host)])


@st.composite
def any_run(draw, host):
    cells = [draw(any_record_of(OLD, host)), draw(any_record_of(NEW, host))]
    results = []
    for record in cells:
        if record.stack is None:
            continue
        for repro in ("a.py", "b.py"):
            outcome = draw(st.sampled_from(["pass", "pass", "fail", "skip", "not-run"]))
            seconds = draw(st.sampled_from([1, 2]))
            results.append(result(record, repro, outcome, seconds=seconds))
    return run(cells, results)


def answers_in(made):
    answers = set()
    for answer in made.results:
        if answer.outcome != "not-run":
            observed_stack = answer.stack.partition("~")[0]
            answers.add((answer.cell, observed_stack, answer.repro, answer.outcome))
    return answers


@settings(max_examples=12)
@given(runs=st.fixed_dictionaries({host: any_run(host) for host in "abc"}))
def test_order_repetition_and_grouping_do_not_matter_and_no_answer_is_lost(runs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def merge_into(target, *shards):
            return merge([folder / shard for shard in shards], folder / target).run

        for host, made in runs.items():
            store(made, folder / host, logs={"a.py": f"log of {host}"})
        whole = merge_into("whole", "a", "b", "c")
        for made in runs.values():
            assert answers_in(made) <= answers_in(whole)

        # Shards are read in the order of their names.
        merge_into("0-part", "b", "c")
        (folder / "c").rename(folder / "0-c")
        assert content(merge_into("again", "0-c", "b", "a", "a")) == content(whole)
        assert content(merge_into("again", "a", "0-part")) == content(whole)
        assert content(merge_into("again", "whole", "b")) == content(whole)


def test_each_cell_is_rerun_with_its_own_matrix(shard, tmp_path):
    cpu = shard("cpu", [OLD])
    gpu = shard("gpu", [NEW], rerun=["-m", "gpu.yaml"])
    merge([cpu, gpu], tmp_path / "all")
    grid = Grid(merge([tmp_path / "all"], tmp_path / "again").run)
    assert grid.rerun(OLD.id) == f"repromatrix run --cells {OLD.id}"
    assert grid.rerun(NEW.id) == f"repromatrix run --cells {NEW.id} -m gpu.yaml"


def spoil_a_line(folder, old, new):
    (journal,) = folder.glob("*.jsonl")
    journal.write_text(journal.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: shutil.rmtree(folder.parent.parent), "there is no such folder"),
        (shutil.rmtree, "it holds no run"),
        (lambda folder: (folder / "run.json").write_text('{"form'), "damaged"),
        (lambda folder: (folder / "run.json").write_text('{"format": 99}'), "format 99"),
        (lambda folder: spoil_a_line(folder, '"a.py"', "7"), "damaged"),
        (lambda folder: spoil_a_line(folder, '{"cell": {', "torn"), "damaged"),
    ],
)
def test_a_damaged_shard_is_named_and_the_rest_kept(shard, capsys, damage, words):
    shard("good", [OLD, left_out(NEW)], [result(OLD, "a.py", "fail")])
    bad = shard("bad", [left_out(OLD), NEW], [result(NEW, "a.py")])
    damage(find_run(bad).folder)

    assert invoke(["merge", "good", "bad", "--format", "json"]) == 0
    printed = capsys.readouterr()
    assert printed.err.startswith("repromatrix: left out bad: ")
    assert words in printed.err
    cells = json.loads(printed.out)["cells"]
    assert [record["reason"] for record in cells] == [None, Absence.SHARD_LOST]

    assert invoke(["merge", "good", "bad", "--strict"]) == 1
    assert invoke(["merge", "good", "--strict"]) == 0
    assert invoke(["merge", "bad"]) == 2


def test_strict_fails_on_an_unfinished_shard_after_writing_the_run(shard, tmp_path, capsys):
    shard("killed", [OLD, left_out(NEW, Absence.PENDING)], [result(OLD, "a.py")], finished=False)
    assert invoke(["merge", "killed", "--strict"]) == 1
    assert "killed: its run is unfinished" in capsys.readouterr().err
    assert "1 of 2 cells measured (unfinished)" in (tmp_path / "results" / "compatibility.md").read_text()


def test_a_simulated_run_is_refused(shard, tmp_path):
    real = shard("real", [OLD])
    staged = shard("staged", [NEW], simulated=True)
    with pytest.raises(InputError, match="simulated"):
        merge([real, staged], tmp_path / "all")
    assert not (tmp_path / "all").exists()


def test_history_says_how_many_runs_are_kept(shard, tmp_path):
    shard("one", [OLD], [result(OLD, "a.py")])
    (tmp_path / "matrix.yaml").write_text("history: 2\nmatrix: {torch: 2.3.1}\n")
    for _ in range(3):
        assert invoke(["merge", "one"]) == 0
    assert len(run_folders(tmp_path / "results")) == 2


def not_run_in(merged):
    return [(answer.cell, answer.repro) for answer in merged.results if answer.outcome == "not-run"]


def test_a_repro_that_one_shard_left_out_is_not_run_until_another_has_it(shard, capsys):
    shard("whole", [OLD, left_out(NEW)], [result(OLD, "a.py"), result(OLD, "t.py::x")])
    shard("part", [left_out(OLD), NEW], [result(NEW, "a.py")])
    shard("rest", [left_out(OLD), NEW], [result(NEW, "t.py::x")])

    assert invoke(["merge", "whole", "part", "--results", "first", "--strict"]) == 1
    assert "2 of 2 cells measured: 3 passed, 1 not run." in capsys.readouterr().out
    assert not_run_in(find_run(Path("first"))) == [(NEW.id, "t.py")]

    assert invoke(["merge", "first", "rest", "--strict"]) == 0
    assert "2 of 2 cells measured: 4 passed." in capsys.readouterr().out


@pytest.mark.parametrize(("in_part", "missing"), [(["t.py"], [(NEW.id, "t.py::y")]), ([], [])])
def test_a_test_is_missing_only_where_its_file_was_not_run_whole(shard, tmp_path, in_part, missing):
    old = shard("old", [OLD], [result(OLD, "t.py::x"), result(OLD, "t.py::y")])
    new = shard("new", [NEW], [result(NEW, "t.py::x")], left_out=in_part)
    assert not_run_in(merge([old, new], tmp_path / "all").run) == missing


def test_a_merged_run_leaves_out_what_every_shard_with_results_did(shard, tmp_path):
    plan = shard("plan", [left_out(OLD)])
    first = shard("first", [OLD], [result(OLD, "a.py")], left_out=["b.py", "c.py"])
    second = shard("second", [OLD], [result(OLD, "b.py")], left_out=["a.py", "c.py"])
    assert merge([plan, first, second], tmp_path / "all").run.header.left_out == ["c.py"]
