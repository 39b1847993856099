"""Runs as plain files, in RESULTS/runs/ID.

`run.json` is written once. Each writing process appends to a journal of its own, because appends to a shared file are
not safe on NFS.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import re
import secrets
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.observed import LINUX, THIS_SYSTEM
from repromatrix.results import stored_format
from repromatrix.results.records import FORMAT, FORMAT_WITH_SYSTEMS, CellRecord, Header, Result, Run, RunKind
from repromatrix.results.stored_format import JOURNALS, START_FILE, JsonObject
from repromatrix.util.files import write_atomically

log = logging.getLogger(__name__)

SIDE_KINDS = frozenset({RunKind.BISECT, RunKind.DOCTOR})  # never the last run

_SECOND_IN_AN_ID = "%Y%m%d-%H%M%S"
_LOG_NAME_PART = 40  # characters of the cell's id, and of the repro's name
_LOG_NAME_DIGEST = 16  # thousands of cases of one test may differ in nothing else
_UNSAFE_IN_FILE_NAME = re.compile(r"[^A-Za-z0-9.]+")


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def new_run_id() -> str:
    """Return an id that sorts by this host's clock, to the microsecond. `RunWriter` may move it to a later second."""
    moment = datetime.now(timezone.utc)
    return f"{moment:{_SECOND_IN_AN_ID}}-{moment.microsecond:05x}{secrets.token_hex(1)}"


def _placed_last(wanted: str, taken: Sequence[str]) -> str:
    """Return `wanted`, moved to a later second if it would not sort after the ids in `taken`, as when a clock is wrong.

    An id keeps its ending, by which the other processes of a shared run find it.
    """
    if wanted in taken or _second_of(wanted) is None:
        return wanted
    ending = wanted.rpartition("-")[2]
    later = [other for other in taken if other > wanted]
    for other in later:
        if other.endswith(f"-{ending}"):
            return other
    last_second = max(filter(None, map(_second_of, later)), default=None)
    if last_second is None:
        return wanted
    return f"{last_second + timedelta(seconds=1):{_SECOND_IN_AN_ID}}-{ending}"


def _second_of(run_id: str) -> datetime | None:
    try:
        return datetime.strptime(run_id.rpartition("-")[0], _SECOND_IN_AN_ID)
    except ValueError:
        return None  # a user has named it


def as_dict(record: CellRecord | Header | Result) -> JsonObject:
    """Return a record's fields. `dataclasses.asdict` would copy every value, which is slow on a large run."""
    return {name: getattr(record, name) for name in record.__slots__}


class RunWriter:
    """Starts a run with `planned` as its cells, or joins it if another process has started it. Safe across threads.

    A new run sorts after those that are in `results`, so the id that is stored may be later than the header's.
    With `has_last_word`, what this writer stores replaces what any other stores, even later.
    """

    def __init__(
        self,
        results: Path,
        header: Header,
        planned: Sequence[CellRecord],
        *,
        has_last_word: bool = False,
        is_all_linux: bool = THIS_SYSTEM == LINUX,
    ) -> None:
        self._format = FORMAT if is_all_linux else FORMAT_WITH_SYSTEMS
        self.results = results
        earlier_runs = [folder.name for folder in (results / "runs").glob("*")]
        header = replace(header, run=_placed_last(header.run, earlier_runs))
        self.folder = results / "runs" / header.run
        self._lock = threading.Lock()
        # Journals are read in the order of their names, and a letter sorts after an id's digits.
        prefix = "last-" if has_last_word else ""
        try:
            if not is_run_folder(self.folder):
                self._start(header, planned)
            earlier_journals = [journal.stem for journal in self.folder.glob(JOURNALS)]
            self._journal = self.folder / f"{prefix}{_placed_last(new_run_id(), earlier_journals)}.jsonl"
            self._journal.touch()
        except OSError as error:
            raise InputError(f"cannot write results to {results}: {error.strerror}. Use --results DIR.") from error
        log.debug("writing results to %s", self._journal)

    def _start(self, header: Header, planned: Sequence[CellRecord]) -> None:
        cells = [as_dict(cell) for cell in planned]
        start = {"format": self._format, **as_dict(header), "cells": cells}
        write_atomically(self.folder / START_FILE, json.dumps(start) + "\n")

    def add(self, *records: CellRecord | Result) -> None:
        entries = []
        for record in records:
            key = "cell" if isinstance(record, CellRecord) else "result"
            entries.append({key: as_dict(record)})
        self._append(self._journal, entries)

    def add_log(self, cell: str, name: str, text: str) -> str:
        """Store a log, and return its path relative to the results folder."""
        path = self.folder / "logs" / _log_name(cell, name)
        write_atomically(path, text)
        return path.relative_to(self.results).as_posix()

    def add_source(self, digest: str, text: str) -> None:
        write_atomically(self.folder / "sources" / _source_name(digest), text)

    def finish(self, when: str | None = None) -> None:
        self._append(self._journal, [{"finished": when or now()}])

    def finish_every_journal(self) -> None:
        """Finish the run for its other writers too. The caller knows that they are gone, and has recorded why."""
        for journal in self.folder.glob(JOURNALS):
            self._append(journal, [{"finished": now()}])

    def _append(self, journal: Path, entries: list[JsonObject]) -> None:
        # The leading newline keeps these lines whole after one that a full disk cut short.
        lines = "".join("\n" + json.dumps(entry) for entry in entries)
        with self._lock, journal.open("a", encoding="utf-8", newline="\n") as file:
            file.write(lines)


def read_run(folder: Path) -> Run:
    log.debug("reading the run in %s", folder)
    return stored_format.read_folder(folder)


def is_run_folder(folder: Path) -> bool:
    return (folder / START_FILE).is_file()


def run_folders(results: Path, *, sides: bool = False) -> list[Path]:
    """Return the runs that can be the last one, oldest first. With `sides`, return those of bisect and doctor."""
    folders = []
    for start_file in (results / "runs").glob(f"*/{START_FILE}"):
        is_side_run = stored_format.read_kind(start_file.parent) in SIDE_KINDS
        if is_side_run == sides:
            folders.append(start_file.parent)
    return sorted(folders)


def find_run(results: Path, reference: str | None = None, *, prefer_whole: bool = False) -> Run:
    """Return the last run in `results`, or the one that `reference` names by id, run folder or results folder."""
    if reference is None:
        return _last_run(results, prefer_whole=prefer_whole)
    for folder in (results / "runs" / reference, Path(reference)):
        if is_run_folder(folder):
            return read_run(folder)
    if Path(reference).is_dir():
        doctors = [folder for folder in run_folders(Path(reference), sides=True) if _is_a_doctors(folder)]
        if doctors and not run_folders(Path(reference)):  # as after `doctor --results before`
            return read_run(doctors[-1])
        return _last_run(Path(reference), prefer_whole=prefer_whole)
    ids = [folder.name for folder in run_folders(results)]
    raise InputError(f"'{reference}' is neither a run in {results} nor a folder.{did_you_mean(reference, ids)}")


def _is_a_doctors(folder: Path) -> bool:
    return stored_format.read_kind(folder) is RunKind.DOCTOR


def last_whole(folders: Sequence[Path], *, quiet: bool = False) -> Run:
    """Return the last of these runs that is not partial, or else the last. Say so if that passes over any."""
    last = read_run(folders[-1])
    if not last.header.partial:
        return last
    for run in readable_runs(reversed(folders[:-1])):
        if not run.header.partial:
            if not quiet:
                log.warning("repromatrix: run %s is partial, so %s is used.", last.header.run, run.header.run)
            return run
    return last


def readable_runs(folders: Iterable[Path]) -> Iterator[Run]:
    """Read each run as it is asked for. A damaged old run must not hide the others."""
    for folder in folders:
        with contextlib.suppress(InputError):
            yield read_run(folder)


def _last_run(results: Path, *, prefer_whole: bool) -> Run:
    folders = run_folders(results)
    if not folders:
        raise InputError(f"there is no run in {results}. Make one with `repromatrix run`, or use --results DIR.")
    return last_whole(folders) if prefer_whole else read_run(folders[-1])


def read_log(run: Run, log: str | None) -> str | None:
    if not log:
        return None
    name = log.rpartition("/")[2]
    return _read_inside(run, "logs", name)


def read_source(run: Run, digest: str) -> str | None:
    return _read_inside(run, "sources", _source_name(digest))


def _read_inside(run: Run, subfolder: str, name: str) -> str | None:
    if run.folder is None:
        return None
    path = run.folder / subfolder / name
    if not path.is_file():
        return None
    # Runs arrive as other machines' artifacts: neither a stored path nor a link may lead out of the run.
    if not path.resolve().is_relative_to(run.folder.resolve()):
        return None
    return path.read_text(encoding="utf-8", errors="replace")


def _log_name(cell: str, name: str) -> str:
    """Return a short, readable file name, which a digest keeps unique."""
    last_part = name.rpartition("/")[2]
    short_cell = _file_name(cell)[:_LOG_NAME_PART]
    short_name = _file_name(last_part)[:_LOG_NAME_PART]
    digest = hashlib.sha256(f"{cell}\0{name}".encode(errors="surrogatepass")).hexdigest()
    return f"{short_cell}-{short_name}-{digest[:_LOG_NAME_DIGEST]}.log"


def _source_name(digest: str) -> str:
    return f"{_file_name(digest)}.txt"


def _file_name(text: str) -> str:
    return _UNSAFE_IN_FILE_NAME.sub("_", text).strip("_.")
