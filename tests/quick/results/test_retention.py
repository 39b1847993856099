import os
import time

import pytest

from repromatrix.results import store
from repromatrix.results.records import CellRecord, Header, RunKind, Status
from repromatrix.results.retention import held, prune


def start(results, run, kind=RunKind.RUN):
    return store.RunWriter(results, Header(run, store.now(), kind), [])


def kept(results):
    return sorted(folder.name for folder in (results / "runs").iterdir())


def test_prune_keeps_the_newest_and_the_running_and_counts_side_runs_apart(tmp_path):
    start(tmp_path, "0")
    kinds = [RunKind.RUN, RunKind.RUN, RunKind.MERGE, RunKind.BISECT, RunKind.DOCTOR, RunKind.BISECT]
    for number, kind in enumerate(kinds, start=1):
        start(tmp_path, str(number), kind).finish()

    prune(tmp_path, keep=2)

    assert kept(tmp_path) == ["0", "2", "3", "5", "6"]
    assert store.find_run(tmp_path).header.run == "3"


def test_recorded_runs_are_never_pruned(tmp_path):
    recorded = tmp_path / "recorded"
    for run in ("1", "2", "3"):
        start(recorded, run).finish()
    prune(recorded, keep=1)
    assert kept(recorded) == ["1", "2", "3"]


FROM_A_FAST_CLOCK = "20991231-235959-f423fff"


@pytest.mark.parametrize("wanted", ["20991231-235959-0000001", "20260301-020000-0000001", "19700101-000000-0000001"])
def test_a_new_run_is_the_last_whatever_the_clocks_said(tmp_path, wanted):
    start(tmp_path, FROM_A_FAST_CLOCK).finish()
    writer = start(tmp_path, wanted)
    writer.finish()

    prune(tmp_path, keep=1)

    assert kept(tmp_path) == [writer.folder.name] == ["21000101-000000-0000001"]
    assert store.find_run(tmp_path).header.run == writer.folder.name


def test_the_processes_of_a_shared_run_find_it_after_it_was_moved(tmp_path):
    start(tmp_path, FROM_A_FAST_CLOCK)
    shared = store.new_run_id()
    first = start(tmp_path, shared)
    start(tmp_path, store.new_run_id())
    assert start(tmp_path, shared).folder == first.folder


def test_a_later_writer_has_the_last_word_even_with_a_slow_clock(tmp_path, monkeypatch):
    journal_ids = iter([FROM_A_FAST_CLOCK, "20260301-020000-0000001"])
    monkeypatch.setattr(store, "new_run_id", lambda: next(journal_ids))
    for reason in ("first try", "second try"):
        start(tmp_path, "1").add(CellRecord("a", {}, Status.NOT_RUN, reason))
    assert store.find_run(tmp_path).cells[0].reason == "second try"


def test_a_finished_run_is_kept_for_as_long_as_it_is_held(tmp_path):
    for run in ("1", "2"):
        start(tmp_path, run).finish()
    with held(tmp_path / "runs" / "1"):
        prune(tmp_path, keep=1)
    assert kept(tmp_path) == ["1", "2"]
    prune(tmp_path, keep=1)
    assert kept(tmp_path) == ["2"]


def test_the_file_systems_clock_says_which_unfinished_run_was_abandoned(tmp_path, monkeypatch):
    abandoned, _running, _last = [start(tmp_path, run) for run in ("1", "2", "3")]
    for journal in abandoned.folder.glob("*.jsonl"):
        os.utime(journal, (0, 0))
    a_year_ahead = time.time() + 365 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: a_year_ahead)
    prune(tmp_path, keep=1)
    assert kept(tmp_path) == ["2", "3"]
