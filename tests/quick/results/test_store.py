import json

import pytest

from repromatrix.errors import InputError
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header, Result, RunKind, Status


def start(results, run="1", kind=RunKind.RUN):
    planned = CellRecord("cell", {}, Status.NOT_RUN, Absence.PENDING)
    return store.RunWriter(results, Header(run, store.now(), kind), [planned])


def result(repro, outcome, message=""):
    return Result("cell", "stack", repro, "source", outcome, message)


def test_a_newer_format_is_refused_by_name(tmp_path):
    folder = start(tmp_path).folder
    (folder / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99, which this repromatrix does not read"):
        store.find_run(tmp_path)


def test_a_line_torn_anywhere_loses_only_itself(tmp_path):
    writer = start(tmp_path)
    (journal,) = writer.folder.glob("*.jsonl")
    writer.add(result("a.py", "fail"), result("b.py", "not-run", Absence.PENDING))
    start_of_last_line = journal.stat().st_size
    writer.add(result("b.py", "pass"))
    data = journal.read_bytes()

    for length in range(start_of_last_line, len(data), 7):
        journal.write_bytes(data[:length])
        writer.add(result("c.py", "pass"))
        run = store.find_run(tmp_path)
        assert [stored.outcome for stored in run.results] == ["fail", "not-run", "pass"]
        assert run.finished is None


def test_a_run_is_finished_when_every_writer_is(tmp_path):
    first = start(tmp_path)
    second = start(tmp_path)
    first.finish("2030-01-02T00:00:00Z")
    assert store.find_run(tmp_path).finished is None
    second.finish("2030-01-01T00:00:00Z")
    assert store.find_run(tmp_path).finished == "2030-01-02T00:00:00Z"


def test_only_a_result_that_was_not_run_is_read_as_pending(tmp_path):
    same_words = Absence.PENDING.value
    start(tmp_path).add(result("a.py", "not-run", Absence.PENDING), result("b.py", "fail", same_words))
    run = store.find_run(tmp_path)
    assert [stored.pending for stored in run.results] == [True, False]
    assert run.cells[0].pending


@pytest.mark.parametrize(
    ("run_json", "is_side_run"),
    [
        ('{"format": 1, "kind": "bisect", "cells": []}', True),
        ('{\n  "format" : 1 ,\n  "kind" : "doctor"\n}', True),
        ('{"known_issues": {"kind": "bisect"}, "kind": "merge"}', False),
        ('{"format": 1, "cells": [{"declared": {"kind": "bisect"}}]}', False),
        ('{"kind": "from a later release"}', False),
        ('{"kind": ["bisect"]}', False),
        ('{"form', False),
        ("", False),
    ],
)
def test_a_runs_kind_is_the_top_level_key_of_that_name(tmp_path, run_json, is_side_run):
    folder = start(tmp_path).folder
    (folder / "run.json").write_text(run_json)
    assert store.run_folders(tmp_path, sides=is_side_run) == [folder]
    assert store.run_folders(tmp_path, sides=not is_side_run) == []


@pytest.mark.parametrize("cases", [("\udc80", "\udc81"), (10160, 23189)])  # their digests start alike
def test_cases_with_long_similar_names_have_logs_of_their_own(tmp_path, cases):
    writer = start(tmp_path)
    first, second = (writer.add_log("cell", f"{'a' * 40}[{case}]", "text") for case in cases)
    assert first != second


def test_a_run_is_whole_once_other_sessions_have_added_the_cells_that_it_began_without(tmp_path):
    planned = CellRecord("cell", {}, Status.NOT_RUN, Absence.NOT_SELECTED)
    writer = store.RunWriter(tmp_path, Header("1", store.now(), partial=True), [planned])
    assert store.find_run(tmp_path).header.partial
    writer.add(CellRecord("cell", {}, Status.RAN, stack="stack"))
    assert not store.find_run(tmp_path).header.partial
