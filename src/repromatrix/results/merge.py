"""Reads the runs of several hosts, and writes them as one. `join` decides what that run holds."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.matrix.axes.system import are_all_linux
from repromatrix.results import store
from repromatrix.results.gaps import with_gaps_marked
from repromatrix.results.join import Answer, Joined, Record, join
from repromatrix.results.records import Absence, CellRecord, Header, Result, Run, RunKind, Status
from repromatrix.results.samples import copy_samples, questions
from repromatrix.util.files import write_atomically

log = logging.getLogger(__name__)

_RERUNS_FILE = "rerun.json"  # {cell: arguments}, written only when the shards came from different matrices


@dataclass(frozen=True)
class Merged:
    run: Run
    damaged: list[str]  # a sentence for each shard that is missing or cannot be read
    unfinished: list[str] = field(default_factory=list)


def merge(shards: Sequence[Path], results: Path, on_start: Callable[[Path], None] = lambda folder: None) -> Merged:
    """Write the last runs of the folders in `shards` as one new run in `results`. `on_start` is given its folder."""
    runs = []
    damaged = []
    unfinished = []
    for shard in sorted(set(shards)):
        try:
            run = _read_shard(shard)
        except InputError as error:
            damaged.append(f"{shard}: {error.cause}")
            continue
        if run.header.simulated:
            raise InputError("this run is simulated, so it may not enter a published table. Leave it out.", file=shard)
        if _is_unfinished(run):
            unfinished.append(f"{shard}: its run is unfinished")
        runs.append(run)
    if not runs:
        raise InputError("\n  ".join(["there is no run to merge.", *damaged]))

    runs.sort(key=_most_cells_first)
    log.debug("merging %d runs, with the cells in the order of %s", len(runs), runs[0].header.run)
    joined = join(with_gaps_marked(runs), shards_lost=bool(damaged))
    return Merged(_write(results, runs, joined, on_start), damaged, unfinished)


def rerun_arguments(run: Run) -> dict[str, list[str]]:
    """Return the arguments that name a cell's matrix, where a merged run's header names another."""
    if run.folder is None:
        return {}
    by_cell = {}
    try:
        stored = json.loads((run.folder / _RERUNS_FILE).read_bytes())
        for cell, arguments in stored.items():
            by_cell[cell] = [str(argument) for argument in arguments]
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
    return by_cell


def _read_shard(shard: Path) -> Run:
    run = _last_run(shard)
    if not all(isinstance(value, str) for value in _values_that_must_be_text(run)):
        raise InputError("this run is damaged: a record holds a value of the wrong type")
    described = {(cell.id, cell.stack) for cell in run.cells}
    if any((result.cell, result.stack) not in described for result in run.results):
        raise InputError("this run is damaged: it has results for a stack that it does not describe")
    return run


def _last_run(shard: Path) -> Run:
    if not shard.is_dir():
        raise InputError("there is no such folder")
    if store.is_run_folder(shard):
        return store.read_run(shard)
    folders = store.run_folders(shard)
    if not folders:
        raise InputError("it holds no run")
    return store.last_whole(folders)


def _values_that_must_be_text(run: Run) -> Iterator[object]:
    yield run.header.run
    yield run.header.started
    for cell in run.cells:
        yield cell.id
    for result in run.results:
        yield from (result.cell, result.stack, result.repro, result.source, result.message)


def _is_unfinished(run: Run) -> bool:
    if not run.finished:
        return True
    return any(cell.pending for cell in run.cells) or any(result.pending for result in run.results)


def _most_cells_first(run: Run) -> tuple[int, list[str], list[str]]:
    """Return a sort key by content alone. The first run sets the order of the merged cells."""
    ids = [cell.id for cell in run.cells]
    return -len(set(ids)), ids, run.header.rerun


def _write(results: Path, runs: list[Run], joined: Joined, on_start: Callable[[Path], None]) -> Run:
    header = _merged_header(runs, joined)
    is_all_linux = are_all_linux(answer.record.observed for answer in joined.cells)
    writer = store.RunWriter(results, header, _planned(joined.cells), is_all_linux=is_all_linux)
    on_start(writer.folder)
    _copy_sources(writer, joined.results)
    _write_reruns(writer, header, joined.cells)
    for run in runs:
        copy_samples(run, writer.folder)
    asked = [question for run in runs for question in questions.read_questions(run.folder)]
    questions.add_questions(writer.folder, questions.joined(asked))

    cells = [_copy_log(writer, answer, answer.record.id, "cell") for answer in joined.cells]
    writer.add(*cells)
    merged_results = [_copy_log(writer, answer, answer.record.cell, answer.record.repro) for answer in joined.results]
    writer.add(*merged_results)

    finish_times = [run.finished for run in runs if run.finished]
    if len(finish_times) == len(runs):
        writer.finish(max(finish_times))
    return store.read_run(writer.folder)


def _merged_header(runs: list[Run], joined: Joined) -> Header:
    headers = [run.header for run in runs]
    left_out = _left_out_by_all(runs)
    return Header(
        run=store.new_run_id(),
        started=min(header.started for header in headers),
        kind=RunKind.MERGE,
        partial=bool(left_out) or not all(answer.record.selected for answer in joined.cells),
        rerun=headers[0].rerun,
        known_issues=_merged_known_issues(headers),
        parents=sorted({header.run for header in headers}),
        left_out=left_out,
        title=next((header.title for header in headers if header.title), None),
        commits=_merged_commits(runs),
    )


def _merged_commits(runs: list[Run]) -> list[str]:
    """Return every run's commits, or none if some results come from a commit that is not known."""
    commits = set()
    for run in runs:
        if run.results and not run.header.commits:
            return []
        commits.update(run.header.commits)
    return sorted(commits)


def _left_out_by_all(runs: list[Run]) -> list[str]:
    """Return the repro files that no run had in full."""
    left_out = [set(run.header.left_out) for run in runs if run.results]
    return sorted(set.intersection(*left_out)) if left_out else []


def _merged_known_issues(headers: list[Header]) -> dict[str, dict[str, str | None]]:
    issues: list[tuple[str, dict[str, str | None]]] = []
    for header in headers:
        issues += header.known_issues.items()
    # Sorted, so that the order of the shards does not decide between two notes for one id.
    return dict(sorted(issues, key=json.dumps))


def _planned(cells: list[Answer[CellRecord]]) -> list[CellRecord]:
    """Return one pending record for each cell, however many stacks it has."""
    planned = {}
    for answer in cells:
        cell = answer.record
        planned[cell.id] = CellRecord(cell.id, cell.declared, Status.NOT_RUN, Absence.PENDING, named=cell.named)
    return list(planned.values())


def _copy_sources(writer: store.RunWriter, results: list[Answer[Result]]) -> None:
    tried = set()
    for answer in results:
        digest = answer.record.source
        if (digest, answer.run.folder) in tried:
            continue
        tried.add((digest, answer.run.folder))
        source = store.read_source(answer.run, digest)
        if source is not None:
            writer.add_source(digest, source)


def _write_reruns(writer: store.RunWriter, header: Header, cells: list[Answer[CellRecord]]) -> None:
    runs = {answer.run.folder: answer.run for answer in cells}
    inherited = {folder: rerun_arguments(run) for folder, run in runs.items()}  # a shard may itself be a merge
    by_cell = {}
    for answer in cells:
        cell = answer.record.id
        by_cell[cell] = inherited[answer.run.folder].get(cell, answer.run.header.rerun)
    differing = {cell: arguments for cell, arguments in by_cell.items() if arguments != header.rerun}
    if differing:
        write_atomically(writer.folder / _RERUNS_FILE, json.dumps(differing) + "\n")


def _copy_log(writer: store.RunWriter, answer: Answer[Record], cell: str, name: str) -> Record:
    """Copy a record's log into the merged run, and return the record with the path of the copy."""
    record = answer.record
    if record.log is None:
        return record
    text = store.read_log(answer.run, record.log)
    if text is None:
        return replace(record, log=None)
    copy = writer.add_log(cell, f"{record.stack}/{name}", text)
    return replace(record, log=copy)
