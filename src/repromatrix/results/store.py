"""Runs as plain files, in RESULTS/runs/ID.

`run.json` is written once. Each writing process appends to a journal of its own, because appends to a shared file are
not safe on NFS. A later line replaces an earlier one about the same cell or result.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import secrets
import shutil
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeVar

from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.wire import Outcome
from repromatrix.matrix.ids import could_be_generated
from repromatrix.results.records import FORMAT, Absence, CellRecord, Header, Result, Run, RunKind, Status
from repromatrix.util.files import write_atomically

_ABSENCES = tuple(Absence)
SIDE_KINDS = frozenset({"bisect", "doctor"})  # never the last run
Record = TypeVar("Record", CellRecord, Header, Result)


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def new_run_id() -> str:
    """Ids sort by time, to the microsecond."""
    moment = datetime.now(timezone.utc)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond:05x}{secrets.token_hex(1)}"


class RunWriter:
    """Starts the run with `planned` as its cells, or joins it if another process has. Safe across threads."""

    def __init__(
        self, results: Path, header: Header, planned: Sequence[CellRecord], *, has_last_word: bool = False
    ) -> None:
        self.results = results
        self.folder = results / "runs" / header.run
        self._lock = threading.Lock()
        try:
            if not (self.folder / "run.json").exists():
                start = {"format": FORMAT, **as_dict(header), "cells": [as_dict(cell) for cell in planned]}
                write_atomically(self.folder / "run.json", json.dumps(start) + "\n")
            self._journal = self.folder / f"{'last-' * has_last_word}{new_run_id()}.jsonl"  # read in this order
            self._journal.touch()
        except OSError as error:
            raise InputError(f"cannot write results to {results}: {error.strerror}. Use --results DIR.") from error

    def add(self, *records: CellRecord | Result) -> None:
        self._append([{"cell" if isinstance(one, CellRecord) else "result": as_dict(one)} for one in records])

    def add_log(self, cell: str, name: str, text: str) -> str:
        """Returns the log's path relative to the results folder."""
        digest = hashlib.sha256(f"{cell}\0{name}".encode(errors="replace")).hexdigest()[:8]
        path = self.folder / "logs" / f"{_file_name(cell)[:40]}-{_file_name(name.rpartition('/')[2])[:40]}-{digest}.log"
        write_atomically(path, text)
        return path.relative_to(self.results).as_posix()

    def add_source(self, digest: str, text: str) -> None:
        write_atomically(self.folder / "sources" / f"{_file_name(digest)}.txt", text)

    def finish(self, when: str | None = None) -> None:
        self._append([{"finished": when or now()}])

    def finish_every_journal(self) -> None:
        """For the one who knows that the run's other writers are gone, and has recorded why."""
        for path in self.folder.glob("*.jsonl"):
            with path.open("a", encoding="utf-8") as journal:
                journal.write("\n" + json.dumps({"finished": now()}))

    def _append(self, entries: list[dict[str, Any]]) -> None:
        # The leading newline keeps these lines whole after one that a full disk cut short.
        with self._lock, self._journal.open("a", encoding="utf-8") as journal:
            journal.write("".join("\n" + json.dumps(entry) for entry in entries))


def as_dict(record: CellRecord | Header | Result) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__}


def read_run(folder: Path) -> Run:
    start = _read_start(folder)
    results: dict[tuple[str, str, str], Result] = {}
    ends: list[str | None] = []
    try:
        stacks = {cell["id"]: {cell.get("stack"): _build(CellRecord, cell)} for cell in start["cells"]}
        for journal in sorted(folder.glob("*.jsonl")):
            ends.append(None)
            for entry in _entries(journal):
                if "result" in entry:
                    result = _build(Result, entry["result"])
                    whole_file = (result.cell, result.stack, result.file)
                    if result.pending and whole_file in results and results[whole_file].pending:
                        del results[whole_file]  # its tests are now known by name
                    results[result.cell, result.stack, result.repro] = result
                elif "cell" in entry:
                    cell = _build(CellRecord, entry["cell"])
                    seen = stacks.setdefault(cell.id, {})
                    if None in seen and seen[None].status == "not-run":
                        del seen[None]
                    seen[cell.stack] = cell
                elif "finished" in entry:
                    ends[-1] = entry["finished"]
        header = _build(Header, start)
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"this run is damaged: {error}", file=folder) from error
    finished = max(filter(None, ends)) if ends and all(ends) else None
    return Run(
        header, [cell for seen in stacks.values() for cell in seen.values()], list(results.values()), finished, folder
    )


def run_folders(results: Path, *, sides: bool = False) -> list[Path]:
    """Oldest first: the runs that can be the last one, or with `sides` those of bisect and doctor."""
    folders = sorted(path.parent for path in (results / "runs").glob("*/run.json"))
    return [folder for folder in folders if (_kind(folder) in SIDE_KINDS) == sides]


def find_run(results: Path, reference: str | None = None) -> Run:
    """The last run in `results`, or the one that `reference` names: an id, a run's folder or a results folder."""
    if reference is not None:
        for folder in (results / "runs" / reference, Path(reference)):
            if (folder / "run.json").is_file():
                return read_run(folder)
        if not Path(reference).is_dir():
            ids = [folder.name for folder in run_folders(results)]
            raise InputError(f"'{reference}' is neither a run in {results} nor a folder.{did_you_mean(reference, ids)}")
        results = Path(reference)
    folders = run_folders(results)
    if not folders:
        raise InputError(f"there is no run in {results}. Make one with `repromatrix run`, or use --results DIR.")
    return read_run(folders[-1])


def read_log(run: Run, log: str | None) -> str | None:
    return _read_inside(run, "logs", log.rpartition("/")[2]) if log else None


def read_source(run: Run, digest: str) -> str | None:
    return _read_inside(run, "sources", f"{_file_name(digest)}.txt")


def prune(results: Path, keep: int) -> None:
    """Keeps the newest runs. Bisect and doctor runs are counted apart, so they never push a real run out."""
    if results.resolve().name == "recorded":
        return
    for sides in (False, True):
        for folder in run_folders(results, sides=sides)[: -max(keep, 1)]:
            if not may_be_running(folder):
                shutil.rmtree(folder, ignore_errors=True)


def may_be_running(folder: Path) -> bool:
    day_ago = datetime.now(timezone.utc).timestamp() - 86400
    try:
        recent = [journal for journal in folder.glob("*.jsonl") if journal.stat().st_mtime > day_ago]
        return any(not journal.read_bytes().rpartition(b"\n")[2].startswith(b'{"finished"') for journal in recent)
    except OSError:
        return True


def _read_inside(run: Run, part: str, name: str) -> str | None:
    # Runs arrive as other machines' artifacts: neither a stored path nor a link may lead out of the run.
    if run.folder is None:
        return None
    path = run.folder / part / name
    if not path.is_file() or not path.resolve().is_relative_to(run.folder.resolve()):
        return None
    return path.read_text(encoding="utf-8", errors="replace")


def _kind(folder: Path) -> str:
    """Reads only the file's head: the list of cells after it may be long."""
    try:
        with (folder / "run.json").open("rb") as start:
            found = re.search(rb'"kind":\s*"(\w+)"', start.read(512))
    except OSError:
        found = None
    return os.fsdecode(found[1]) if found else "run"


def _read_start(folder: Path) -> dict[str, Any]:
    try:
        start: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
        version = start["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"this run is damaged: run.json cannot be read ({error})", file=folder) from error
    if version != FORMAT:
        raise InputError(
            f"this run is in results format {version}, and this repromatrix reads format {FORMAT}. Upgrade it.",
            file=folder,
        )
    return start


def _entries(journal: Path) -> Iterator[dict[str, Any]]:
    with journal.open("rb") as lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:
                continue  # torn: what it would have replaced still reads "the run ended first"


def _build(kind: type[Record], values: dict[str, Any]) -> Record:
    fields = {name: values[name] for name in kind.__slots__ if name in values}
    if kind is Result:
        fields["outcome"] = Outcome(fields["outcome"])
        if fields["outcome"] is Outcome.NOT_RUN and fields.get("message") in _ABSENCES:
            fields["message"] = Absence(fields["message"])
    elif kind is CellRecord:
        fields["status"] = Status(fields["status"])
        if "named" not in fields:  # the first release did not store it
            fields["named"] = not could_be_generated(fields["id"], fields["declared"])
        if fields["status"] is Status.NOT_RUN and fields.get("reason") in _ABSENCES:
            fields["reason"] = Absence(fields["reason"])
    elif "kind" in fields:
        fields["kind"] = RunKind(fields["kind"])
    return kind(**fields)


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "_", text).strip("_.")
