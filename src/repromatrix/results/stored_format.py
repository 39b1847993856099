"""Reads a run's `run.json` and its journals. Other packages use `store`.

Each line of a journal holds a cell, a result or the time at which its writer finished. A later line replaces an
earlier one about the same cell or result.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from repromatrix.errors import InputError
from repromatrix.incell.wire import Outcome
from repromatrix.matrix.ids import could_be_generated
from repromatrix.results.records import (
    FORMAT,
    FORMAT_WITH_SYSTEMS,
    Absence,
    CellRecord,
    Header,
    Result,
    Run,
    RunKind,
    Status,
)

START_FILE = "run.json"
JOURNALS = "*.jsonl"

JsonObject = dict[str, Any]

_HEAD_CHARACTERS = 1024  # of run.json. The kind comes well before this, and the list of cells may be megabytes long.
_ABSENCES = tuple(Absence)


def read_folder(folder: Path) -> Run:
    start = _read_start(folder)
    try:
        replay = _Replay(start["cells"])
        for journal in sorted(folder.glob(JOURNALS)):
            replay.add_journal(journal)
        header = _header(start)
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"this run is damaged: {error}", file=folder) from error
    run = Run(header, replay.cells(), replay.results(), replay.finished(), folder)
    corrected = replace(header, partial=_is_partial(run, start), left_out=_left_out(run, start))
    return replace(run, header=corrected)


def _left_out(run: Run, start: JsonObject) -> list[str]:
    """The first release said only that a run is partial. If that run has every cell, it lacks some repros."""
    if "left_out" not in start and run.header.partial and all(cell.selected for cell in run.cells):
        return [os.curdir]
    return run.header.left_out


def _is_partial(run: Run, start: JsonObject) -> bool:
    """Correct the header by what was not known when the run started."""
    if run.has_deselected:
        return True
    names_what_it_left_out = "left_out" in start  # the first release did not
    began_with_some_cells = any(cell.get("reason") == Absence.NOT_SELECTED for cell in start["cells"])
    if names_what_it_left_out and began_with_some_cells:  # nox's other sessions may have added the rest
        return run.lacks_tests or not all(cell.selected for cell in run.cells)
    return run.header.partial


def read_kind(folder: Path) -> RunKind:
    """Return a run's kind without reading its cells. A damaged run counts as a plain one, so that it gets reported."""
    try:
        with (folder / START_FILE).open(encoding="utf-8", errors="replace") as file:
            head = file.read(_HEAD_CHARACTERS)
        return RunKind(_member(head, "kind"))
    except (OSError, ValueError):
        return RunKind.RUN


def is_finished(journal: Path) -> bool:
    last_line = journal.read_bytes().rpartition(b"\n")[2]
    return last_line.startswith(b'{"finished"')


def _member(json_object: str, wanted: str) -> object:
    """Return one value of a JSON object, and parse nothing after it. Raise ValueError if it is not there."""
    rest = json_object.lstrip().removeprefix("{")
    while True:
        key, rest = _first_value(rest)
        value, rest = _first_value(rest.removeprefix(":"))
        if key == wanted:
            return value
        rest = rest.removeprefix(",")


def _first_value(text: str) -> tuple[object, str]:
    """Return the JSON value that the text starts with, and what follows it."""
    text = text.lstrip()
    value, end = json.JSONDecoder().raw_decode(text)
    return value, text[end:].lstrip()


def _read_start(folder: Path) -> JsonObject:
    try:
        start: JsonObject = json.loads((folder / START_FILE).read_bytes())
        version = start["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"this run is damaged: run.json cannot be read ({error})", file=folder) from error
    if version not in (FORMAT, FORMAT_WITH_SYSTEMS):
        raise InputError(
            f"this run is in results format {version}, which this repromatrix does not read. Upgrade it.",
            file=folder,
        )
    return start


class _Replay:
    """The state of a run, as its journals are read in order."""

    def __init__(self, planned: list[JsonObject]) -> None:
        self._cells: dict[str, dict[str | None, CellRecord]] = {}  # by id, and then by stack
        self._results: dict[tuple[str, str, str], Result] = {}  # by cell, stack and repro
        self._finish_times: list[str | None] = []  # one for each journal
        for values in planned:
            cell = _cell(values)
            self._cells[cell.id] = {cell.stack: cell}

    def add_journal(self, journal: Path) -> None:
        finished = None
        for entry in _entries(journal):
            if "result" in entry:
                self._add_result(_result(entry["result"]))
            elif "cell" in entry:
                self._add_cell(_cell(entry["cell"]))
            elif "finished" in entry:
                finished = entry["finished"]
        self._finish_times.append(finished)

    def _add_result(self, result: Result) -> None:
        if result.pending:
            self._drop_pending_file(result)
        self._results[result.cell, result.stack, result.repro] = result

    def _drop_pending_file(self, result: Result) -> None:
        """A file is pending as a whole only until its tests are known by name."""
        key = (result.cell, result.stack, result.file)
        whole_file = self._results.get(key)
        if whole_file and whole_file.pending:
            del self._results[key]

    def _add_cell(self, cell: CellRecord) -> None:
        by_stack = self._cells.setdefault(cell.id, {})
        unobserved = by_stack.get(None)
        if unobserved and unobserved.status is Status.NOT_RUN:
            del by_stack[None]
        by_stack[cell.stack] = cell

    def cells(self) -> list[CellRecord]:
        cells: list[CellRecord] = []
        for by_stack in self._cells.values():
            cells.extend(by_stack.values())
        return cells

    def results(self) -> list[Result]:
        return list(self._results.values())

    def finished(self) -> str | None:
        """Return when the last writer finished, or None if any has not."""
        times = [time for time in self._finish_times if time]
        if len(times) < len(self._finish_times):
            return None
        return max(times, default=None)


def _entries(journal: Path) -> Iterator[JsonObject]:
    with journal.open("rb") as lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:
                continue  # a torn line: what it would have replaced stays pending


def _header(values: JsonObject) -> Header:
    fields = _known_fields(Header, values)
    if "kind" in fields:
        fields["kind"] = RunKind(fields["kind"])
    return Header(**fields)


def _cell(values: JsonObject) -> CellRecord:
    fields = _known_fields(CellRecord, values)
    fields["status"] = Status(fields["status"])
    if fields["status"] is Status.NOT_RUN and fields.get("reason") in _ABSENCES:
        fields["reason"] = Absence(fields["reason"])
    if "named" not in fields:  # the first release did not store it
        fields["named"] = not could_be_generated(fields["id"], fields["declared"])
    return CellRecord(**fields)


def _result(values: JsonObject) -> Result:
    fields = _known_fields(Result, values)
    fields["outcome"] = Outcome(fields["outcome"])
    if fields["outcome"] is Outcome.NOT_RUN and fields.get("message") in _ABSENCES:
        fields["message"] = Absence(fields["message"])
    return Result(**fields)


def _known_fields(record_type: type[CellRecord | Header | Result], values: JsonObject) -> JsonObject:
    """Leave out the keys that a later release may have added."""
    return {name: values[name] for name in record_type.__slots__ if name in values}
