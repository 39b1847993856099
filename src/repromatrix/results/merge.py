"""Joins the runs of several hosts into one.

Merging is a union of answers, so neither the order of the sources nor their repetition matters. Where hosts give
different answers for one cell on one stack, the cell is kept once for each: as STACK, STACK~2 and so on.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from repromatrix.errors import InputError
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header, Result, Run
from repromatrix.util.files import write_atomically

DISAGREEMENT = "hosts disagree on this very stack, so each answer has a column of its own"
RERUNS = "rerun.json"  # {cell: arguments}, kept only when the sources came from different matrices

_WEAK_REASONS = [
    Absence.PENDING,
    Absence.SHARD_LOST,
    Absence.NOT_SELECTED,
]  # each gives way to those before it, and all to a real reason
Record = TypeVar("Record", CellRecord, Result)


@dataclass(frozen=True)
class Merged:
    run: Run
    damaged: list[str]  # a sentence for each source that is missing or cannot be read
    unfinished: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Answer(Generic[Record]):
    record: Record
    run: Run


def merge(sources: Sequence[Path], results: Path) -> Merged:
    """Writes the last runs of `sources` as one new run in `results`."""
    runs, damaged, unfinished = [], [], []
    for source in sorted(set(sources)):
        try:
            run = _read(source)
        except InputError as error:
            damaged.append(f"{source}: {error.cause}")
            continue
        if run.header.simulated:
            raise InputError("this run is simulated, so it may not enter a published table. Leave it out.", file=source)
        if _is_unfinished(run):
            unfinished.append(f"{source}: its run is unfinished")
        runs.append(run)
    if not runs:
        raise InputError("\n  ".join(["there is no run to merge.", *damaged]))
    # The longest list of cells sets their order.
    runs.sort(
        key=lambda run: (-len({cell.id for cell in run.cells}), [cell.id for cell in run.cells], run.header.rerun)
    )
    cells, answers = _join(runs, shards_lost=bool(damaged))
    return Merged(_write(results, runs, cells, answers), damaged, unfinished)


def rerun_arguments(run: Run) -> dict[str, list[str]]:
    """For the cells of a merged run whose matrix is not the one that its header names."""
    try:
        stored = json.loads((run.folder / RERUNS).read_bytes()) if run.folder else {}
        return {cell: [str(argument) for argument in arguments] for cell, arguments in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _read(source: Path) -> Run:
    if not source.is_dir():
        raise InputError("there is no such folder")
    folders = [source] if (source / "run.json").is_file() else store.run_folders(source)
    if not folders:
        raise InputError("it holds no run")
    run = store.read_run(folders[-1])
    texts = [run.header.run, run.header.started, *(cell.id for cell in run.cells)]
    texts += [text for one in run.results for text in (one.cell, one.stack, one.repro, one.source, one.message)]
    if not all(isinstance(text, str) for text in texts):
        raise InputError("this run is damaged: a record holds a value of the wrong type")
    if not {(one.cell, one.stack) for one in run.results} <= {(cell.id, cell.stack) for cell in run.cells}:
        raise InputError("this run is damaged: it has results for a stack that it does not describe")
    return run


def _is_unfinished(run: Run) -> bool:
    cut_short = any(cell.reason == Absence.PENDING for cell in run.cells)
    return not run.finished or cut_short or any(result.pending for result in run.results)


def _join(runs: list[Run], *, shards_lost: bool) -> tuple[list[_Answer[CellRecord]], list[_Answer[Result]]]:
    said: dict[str, dict[str, list[_Answer[CellRecord]]]] = defaultdict(lambda: defaultdict(list))
    found: dict[tuple[str, str], dict[str, list[_Answer[Result]]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for cell in run.cells:
            plain = replace(cell, warnings=[warning for warning in cell.warnings if warning != DISAGREEMENT])
            said[cell.id][_observed_stack(cell.stack)].append(_Answer(plain, run))
        for result in run.results:
            found[result.cell, _observed_stack(result.stack)][result.repro].append(_Answer(result, run))

    cells, results = [], []
    for id, stacks in said.items():
        every = [answer for answers in stacks.values() for answer in answers]
        if not any(_was_tried(answer.record) for answer in every):
            cells.append(_best_reason(every, shards_lost))
            continue
        for stack in sorted(stacks):
            tried = [answer for answer in stacks[stack] if _was_tried(answer.record)]
            if tried:
                joined = _join_stack(stack, tried, found[id, stack])
                cells += joined[0]
                results += joined[1]
    return cells, results


def _was_tried(cell: CellRecord) -> bool:
    return cell.status != "not-run" or cell.stack is not None


def _join_stack(
    stack: str, tried: list[_Answer[CellRecord]], repros: dict[str, list[_Answer[Result]]]
) -> tuple[list[_Answer[CellRecord]], list[_Answer[Result]]]:
    def numbered(number: int) -> str:
        return f"{stack}~{number + 1}" if number else stack

    results = []
    most = 1
    named = {repro.partition("::")[0] for repro in repros if "::" in repro}
    for repro in sorted(repros):
        ran = [answer for answer in repros[repro] if answer.record.outcome != "not-run"]
        if repro in named and not ran:
            continue  # one host never opened the file, and another has its tests
        verdicts = _distinct(ran or repros[repro], _verdict)
        most = max(most, len(verdicts))
        results += [_Answer(replace(one.record, stack=numbered(n)), one.run) for n, one in enumerate(verdicts)]
    statuses = _distinct(tried, lambda cell: (cell.status != "ran", cell.reason or ""))
    warnings = sorted({warning for answer in tried for warning in answer.record.warnings}) + [DISAGREEMENT] * (most > 1)
    # Every column of results needs a record, and an error on another host comes after them.
    records = [statuses[0]] * most + statuses[1:]
    cells = [
        _Answer(replace(one.record, stack=numbered(n) or None, warnings=warnings), one.run)
        for n, one in enumerate(records)
    ]
    return cells, results


def _verdict(result: Result) -> tuple[bool, bool, str]:
    """What makes two answers the same, in an order that puts a failure in the first column."""
    if result.outcome == "not-run":
        return True, True, ""
    message = re.sub(r"0x[0-9a-f]+|\d+", "0", result.message)  # addresses, process ids and times always differ
    return (
        not result.is_new,
        not result.failed,
        repr((result.outcome, result.known, result.source, result.used_gpu, message)),
    )


def _distinct(answers: Iterable[_Answer[Record]], meaning: Callable[[Record], Hashable]) -> list[_Answer[Record]]:
    """One answer for each meaning, chosen and ordered by content alone."""
    alike = defaultdict(list)
    for answer in answers:
        alike[meaning(answer.record)].append(answer)
    return [
        same[0] if len(same) == 1 else min(same, key=_content)
        for _, same in sorted(alike.items(), key=lambda item: repr(item[0]))
    ]


def _content(answer: _Answer[Record]) -> tuple[str, bool, str]:
    values = store.as_dict(answer.record) | {"log": None, "stack": None, "warnings": None}
    log = store.read_log(answer.run, answer.record.log)
    return json.dumps(values, sort_keys=True), log is None, log or ""


def _best_reason(answers: list[_Answer[CellRecord]], shards_lost: bool) -> _Answer[CellRecord]:
    def weakness(answer: _Answer[CellRecord]) -> int:
        return _WEAK_REASONS.index(answer.record.reason) if answer.record.reason in _WEAK_REASONS else -1

    best = min(answers, key=lambda answer: (weakness(answer), _content(answer)))
    return (
        _Answer(replace(best.record, reason=Absence.SHARD_LOST), best.run)
        if shards_lost and not best.record.selected
        else best
    )


def _observed_stack(stack: str | None) -> str:
    return (stack or "").partition("~")[0]


def _write(results: Path, runs: list[Run], cells: list[_Answer[CellRecord]], answers: list[_Answer[Result]]) -> Run:
    issues = sorted((item for run in runs for item in run.header.known_issues.items()), key=json.dumps)
    header = Header(
        store.new_run_id(),
        min(run.header.started for run in runs),
        kind="merge",
        partial=not all(answer.record.selected for answer in cells),
        rerun=runs[0].header.rerun,
        known_issues=dict(issues),
        parents=sorted({run.header.run for run in runs}),
        support=runs[0].header.support if len({run.header.support for run in runs}) == 1 else "",
    )
    planned = {
        one.record.id: CellRecord(one.record.id, one.record.declared, "not-run", Absence.PENDING) for one in cells
    }
    writer = store.RunWriter(results, header, list(planned.values()))

    def with_log(answer: _Answer[Record], cell: str, name: str) -> Record:
        if answer.record.log is None:
            return answer.record
        text = store.read_log(answer.run, answer.record.log)
        log = None if text is None else writer.add_log(cell, f"{answer.record.stack}/{name}", text)
        return replace(answer.record, log=log)

    for digest, run in {(one.record.source, id(one.run)): one.run for one in answers}.items():
        if (source := store.read_source(run, digest[0])) is not None:
            writer.add_source(digest[0], source)
    inherited = {id(run): rerun_arguments(run) for run in runs}
    reruns = {one.record.id: inherited[id(one.run)].get(one.record.id, one.run.header.rerun) for one in cells}
    if others := {cell: arguments for cell, arguments in reruns.items() if arguments != header.rerun}:
        write_atomically(writer.folder / RERUNS, json.dumps(others) + "\n")
    writer.add(*(with_log(one, one.record.id, "cell") for one in cells))
    writer.add(*(with_log(one, one.record.cell, one.record.repro) for one in answers))
    if all(run.finished for run in runs):
        writer.finish(max(run.finished or "" for run in runs))
    return store.read_run(writer.folder)
