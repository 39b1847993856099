import json
import random
import shutil
from dataclasses import replace

import pytest
from support.made_up_runs import broken, cell, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.errors import InputError
from repromatrix.report.grid import Grid
from repromatrix.results.merge import DISAGREEMENT, merge
from repromatrix.results.records import Absence
from repromatrix.results.store import find_run, read_log, read_source, run_folders

OLD, NEW = cell(torch="2.3.1"), cell(torch="2.9.1")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shard(tmp_path):
    def shard(name, cells, results=(), logs=None, sources=None, **header):
        store(run(cells, results, **header), tmp_path / name, logs, sources)
        return tmp_path / name

    return shard


def left_out(one, reason=Absence.NOT_SELECTED):
    return not_run(one.id, reason, **one.declared)


def content(merged):
    """All that a run says, with each log's text in place of its path."""
    records = [replace(one, log=read_log(merged, one.log)) for one in (*merged.cells, *merged.results)]
    return records, merged.header.started, merged.finished, merged.header.known_issues


def test_shards_become_one_run_that_needs_them_no_more(shard, tmp_path):
    failure = result(NEW, "a.py", "fail", "no")
    one = shard("one", [OLD, left_out(NEW, "needs a GPU")], [result(OLD, "a.py")], partial=True, day="2026-03-02")
    two = shard("two", [left_out(OLD), NEW], [failure], {"a.py": "the log"}, {"a.py": "assert 0"}, partial=True)
    merged = merge([one, two], tmp_path / "all").run
    shutil.rmtree(two)
    assert merged.cells == [OLD, NEW]
    assert [one.outcome for one in merged.results] == ["pass", "fail"]
    assert (tmp_path / "all" / merged.results[1].log).read_text() == "the log"
    assert read_source(merged, failure.source) == "assert 0"
    assert (merged.header.started, merged.finished) == ("2026-03-01T02:00:00Z", "2026-03-02T02:10:00Z")
    assert not merged.header.partial


def test_a_real_reason_beats_not_selected(shard, tmp_path):
    reasons = [Absence.NOT_SELECTED, "torch 2.3.1 has no such build", Absence.PENDING]
    shards = [shard(str(number), [left_out(OLD, reason)]) for number, reason in enumerate(reasons)]
    assert [one.reason for one in merge(shards, tmp_path / "all").run.cells] == [reasons[1]]


def test_hosts_that_disagree_on_one_stack_are_both_shown(shard, tmp_path):
    good = shard("good", [NEW], [result(NEW, "a.py"), result(NEW, "b.py")])
    bad = shard("bad", [NEW], [result(NEW, "a.py", "crash", "SIGSEGV"), result(NEW, "b.py")])
    grid = Grid(merge([good, bad], tmp_path / "all").run)
    outcomes = [{repro: one.outcome for repro, one in column.results.items()} for column in grid.columns]
    assert outcomes == [{"a.py": "crash", "b.py": "pass"}, {"a.py": "pass"}]
    assert [column.cell.stack for column in grid.columns] == [NEW.stack, f"{NEW.stack}~2"]
    assert [column.cell.warnings for column in grid.columns] == [[DISAGREEMENT]] * 2
    assert grid.coverage == "1 of 1 cell measured"


def test_an_address_in_a_message_is_no_disagreement(shard, tmp_path):
    shards = [shard(at, [NEW], [result(NEW, "a.py", "fail", f"bad pointer {at}")]) for at in ("0x7fa0", "0x7fb8")]
    assert merge(shards, tmp_path / "all").run.cells == [NEW]


def test_errors_on_other_hosts_stay_beside_a_measurement(shard, tmp_path):
    shards = [shard(reason, [broken(NEW.id, reason)], logs={NEW.id: f"log {reason}"}) for reason in ("803", "disk")]
    merged = merge([*shards, shard("ran", [NEW], [result(NEW, "a.py")])], tmp_path / "all").run
    assert [(one.status, read_log(merged, one.log)) for one in merged.cells] == [
        ("error", "log 803"),
        ("error", "log disk"),
        ("ran", None),
    ]


def test_tests_by_name_replace_a_file_that_was_never_opened(shard, tmp_path):
    killed = shard("killed", [NEW], [result(NEW, "a.py", "not-run", Absence.PENDING)], finished=False)
    merged = merge([killed, shard("whole", [NEW], [result(NEW, "a.py::test")])], tmp_path / "all").run
    assert [one.repro for one in merged.results] == ["a.py::test"]


@pytest.mark.parametrize("seed", range(8))
def test_order_repetition_and_grouping_do_not_matter_and_no_answer_is_lost(shard, tmp_path, seed):
    chance = random.Random(seed)
    answers = set()

    def any_shard(name):
        cells, results = [], []
        for one in (OLD, NEW):
            elsewhere = cell(declared=one.declared, torch=one.observed["torch"], python="3.12.1")
            wedged = replace(one, status="error", reason="wedged")
            cells.append(chance.choice([one, one, one, elsewhere, wedged, left_out(one), broken(one.id, name)]))
            for repro in ("a.py", "b.py") if cells[-1].stack else ():
                outcome = chance.choice(["pass", "pass", "fail", "skip", "not-run"])
                results.append(result(cells[-1], repro, outcome, seconds=chance.choice([1, 2])))
        answers.update((one.cell, one.stack, one.repro, one.outcome) for one in results if one.outcome != "not-run")
        return shard(name, cells, results, {"a.py": f"log of {name}"})

    a, b, c = map(any_shard, "abc")
    whole = merge([a, b, c], tmp_path / "whole").run
    assert answers <= {(one.cell, one.stack.partition("~")[0], one.repro, one.outcome) for one in whole.results}
    merge([b, c], tmp_path / "0-part")
    for sources in ([c.rename("0"), b, a, a], [a, tmp_path / "0-part"], [tmp_path / "whole", b]):
        assert content(merge([tmp_path / source for source in sources], tmp_path / "again").run) == content(whole)


def test_each_cell_is_rerun_with_its_own_matrix(shard, tmp_path):
    merge([shard("cpu", [OLD]), shard("gpu", [NEW], rerun=["-m", "gpu.yaml"])], tmp_path / "all")
    grid = Grid(merge([tmp_path / "all"], tmp_path / "again").run)
    assert grid.rerun(OLD.id) == f"repromatrix run --cells {OLD.id}"
    assert grid.rerun(NEW.id) == f"repromatrix run --cells {NEW.id} -m gpu.yaml"


def spoil_a_line(folder, old, new):
    journal = next(folder.glob("*.jsonl"))
    journal.write_text(journal.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: shutil.rmtree(folder.parent.parent), "there is no such folder"),
        (shutil.rmtree, "it holds no run"),
        (lambda folder: (folder / "run.json").write_text('{"form'), "damaged"),
        (lambda folder: (folder / "run.json").write_text('{"format": 2}'), "format 2"),
        (lambda folder: spoil_a_line(folder, '"a.py"', "7"), "damaged"),
        (lambda folder: spoil_a_line(folder, '{"cell": {', "torn"), "damaged"),
    ],
)
def test_a_damaged_shard_is_named_and_the_rest_kept(shard, capsys, damage, said):
    shard("good", [OLD, left_out(NEW)], [result(OLD, "a.py", "fail")])
    damage(find_run(shard("bad", [left_out(OLD), NEW], [result(NEW, "a.py")])).folder)
    assert invoke(["merge", "good", "bad", "--format", "json"]) == 0
    printed = capsys.readouterr()
    assert printed.err.startswith("repromatrix: left out bad: ")
    assert said in printed.err
    assert [one["reason"] for one in json.loads(printed.out)["cells"]] == [None, Absence.SHARD_LOST]
    assert invoke(["merge", "good", "bad", "--strict"]) == 1
    assert invoke(["merge", "good", "--strict"]) == 0
    assert invoke(["merge", "bad"]) == 2


def test_strict_fails_on_an_unfinished_shard_after_writing_the_run(shard, tmp_path, capsys):
    shard("killed", [OLD, left_out(NEW, Absence.PENDING)], [result(OLD, "a.py")], finished=False)
    assert invoke(["merge", "killed", "--strict"]) == 1
    assert "killed: its run is unfinished" in capsys.readouterr().err
    assert "1 of 2 cells measured (unfinished)" in (tmp_path / "results" / "compatibility.md").read_text()


def test_a_simulated_run_is_refused(shard, tmp_path):
    with pytest.raises(InputError, match="simulated"):
        merge([shard("real", [OLD]), shard("staged", [NEW], simulated=True)], tmp_path / "all")
    assert not (tmp_path / "all").exists()


def test_history_says_how_many_runs_are_kept(shard, tmp_path):
    shard("one", [OLD], [result(OLD, "a.py")])
    (tmp_path / "matrix.yaml").write_text("history: 2\nmatrix: {torch: 2.3.1}\n")
    for _ in range(3):
        assert invoke(["merge", "one"]) == 0
    assert len(run_folders(tmp_path / "results")) == 2
