import json

import pytest

from repromatrix.errors import InputError
from repromatrix.results import store
from repromatrix.results.records import FORMAT, Absence, CellRecord, Header, Result


def start(results, run="1", kind="run"):
    return store.RunWriter(
        results, Header(run, store.now(), kind), [CellRecord("cell", {}, "not-run", Absence.PENDING)]
    )


def result(repro, outcome, message=""):
    return Result("cell", "stack", repro, "source", outcome, message)


def kept(results):
    return sorted(folder.name for folder in (results / "runs").iterdir())


def test_a_newer_format_is_refused_by_name(tmp_path):
    (start(tmp_path).folder / "run.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match=f"format {FORMAT + 1}, and this repromatrix reads format {FORMAT}"):
        store.find_run(tmp_path)


def test_a_line_torn_anywhere_loses_only_itself(tmp_path):
    writer = start(tmp_path)
    (journal,) = writer.folder.glob("*.jsonl")
    writer.add(result("a.py", "fail"), result("b.py", "not-run", Absence.PENDING))
    whole = journal.stat().st_size
    writer.add(result("b.py", "pass"))
    data = journal.read_bytes()
    for length in range(whole, len(data), 7):
        journal.write_bytes(data[:length])
        writer.add(result("c.py", "pass"))
        run = store.find_run(tmp_path)
        assert ([one.outcome for one in run.results], run.finished) == (["fail", "not-run", "pass"], None)


def test_a_run_is_finished_when_every_writer_is(tmp_path):
    first, second = start(tmp_path), start(tmp_path)
    first.finish("2030-01-02T00:00:00Z")
    assert store.find_run(tmp_path).finished is None
    second.finish("2030-01-01T00:00:00Z")
    assert store.find_run(tmp_path).finished == "2030-01-02T00:00:00Z"


def test_prune_keeps_the_newest_and_the_running_and_counts_side_runs_apart(tmp_path):
    start(tmp_path, "0")
    for run, kind in enumerate(["run", "run", "merge", "bisect", "doctor", "bisect"], 1):
        start(tmp_path, str(run), kind).finish()
    store.prune(tmp_path, 2)
    assert kept(tmp_path) == ["0", "2", "3", "5", "6"]
    assert store.find_run(tmp_path).header.run == "3"


def test_recorded_runs_are_never_pruned(tmp_path):
    for run in "123":
        start(tmp_path / "recorded", run).finish()
    store.prune(tmp_path / "recorded", 1)
    assert kept(tmp_path / "recorded") == ["1", "2", "3"]
