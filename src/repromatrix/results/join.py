"""Decides what a merged run holds.

Joining is a union of answers, so neither the order of the runs nor their repetition matters. Where hosts give
different answers for one cell on one stack, the cell is kept once for each: as STACK, STACK~2 and so on.
"""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from repromatrix.incell.wire import Outcome
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Result, Run, Status
from repromatrix.results.signature import signature

log = logging.getLogger(__name__)

DISAGREEMENT = "hosts disagree on this very stack, so each answer has a column of its own"

_COLUMN_MARK = "~"
# Each gives way to those before it, and all to a real reason.
_WEAK_REASONS = (Absence.PENDING, Absence.SHARD_LOST, Absence.NOT_SELECTED)

Record = TypeVar("Record", CellRecord, Result)


@dataclass(frozen=True, slots=True)
class Answer(Generic[Record]):
    """A record, and the run that holds its log and its source."""

    record: Record
    run: Run


@dataclass
class Joined:
    cells: list[Answer[CellRecord]] = field(default_factory=list)
    results: list[Answer[Result]] = field(default_factory=list)


@dataclass
class _StackAnswers:
    """All that the runs say about one cell on one stack."""

    cells: list[Answer[CellRecord]] = field(default_factory=list)
    by_repro: dict[str, list[Answer[Result]]] = field(default_factory=lambda: defaultdict(list))


class _ResultMeaning(NamedTuple):
    """What makes two results the same answer. The first two fields sort a new failure into the first column."""

    is_accepted: bool
    did_not_fail: bool
    outcome: str
    known: str | None
    source: str
    used_gpu: bool | None
    signature: str


def join(runs: list[Run], *, shards_lost: bool) -> Joined:
    """Return the records of the merged run. `shards_lost` says that some shard could not be read."""
    joined = Joined()
    for by_stack in _gather(runs).values():
        tried = [stack for stack in sorted(by_stack) if _tried(by_stack[stack].cells)]
        for stack in tried:
            _join_stack(stack, by_stack[stack], joined)
        if not tried:
            joined.cells.append(_best_reason(by_stack.values(), shards_lost))
    return joined


def _gather(runs: list[Run]) -> dict[str, dict[str, _StackAnswers]]:
    """Group the answers by cell, and then by stack. What an earlier merge added to them is taken off."""
    by_cell: dict[str, dict[str, _StackAnswers]] = defaultdict(lambda: defaultdict(_StackAnswers))
    for run in runs:
        for cell in run.cells:
            warnings = [warning for warning in cell.warnings if warning != DISAGREEMENT]
            answers = by_cell[cell.id][unnumbered(cell.stack)]
            answers.cells.append(Answer(replace(cell, warnings=warnings), run))
        for result in run.results:
            answers = by_cell[result.cell][unnumbered(result.stack)]
            answers.by_repro[result.repro].append(Answer(result, run))
    return by_cell


def _tried(answers: list[Answer[CellRecord]]) -> list[Answer[CellRecord]]:
    return [answer for answer in answers if _was_tried(answer.record)]


def _was_tried(cell: CellRecord) -> bool:
    return cell.status != Status.NOT_RUN or cell.stack is not None


def _join_stack(stack: str, answers: _StackAnswers, joined: Joined) -> None:
    columns = 1
    for distinct in _distinct_results(answers.by_repro):
        columns = max(columns, len(distinct))
        for column, answer in enumerate(distinct):
            result = replace(answer.record, stack=_numbered(stack, column))
            joined.results.append(Answer(result, answer.run))
    joined.cells += _join_cells(stack, _tried(answers.cells), columns)


def _distinct_results(by_repro: dict[str, list[Answer[Result]]]) -> Iterable[list[Answer[Result]]]:
    """Yield the different answers for each repro."""
    runs_with_tests: defaultdict[str, set[Path | None]] = defaultdict(set)  # by file
    for repro, answers in by_repro.items():
        file, has_test, _ = repro.partition("::")
        if has_test:
            runs_with_tests[file].update(answer.run.folder for answer in answers)
    for repro, answers in sorted(by_repro.items()):
        ran = [answer for answer in answers if answer.record.outcome != Outcome.NOT_RUN]
        if ran:
            yield _distinct(ran, _result_meaning)
            continue
        if repro in runs_with_tests:  # a host that never opened the file has nothing to add to another's tests of it
            answers = [answer for answer in answers if answer.run.folder in runs_with_tests[repro]]
        if answers:
            yield [_representative(answers)]


def _join_cells(stack: str, tried: list[Answer[CellRecord]], columns: int) -> list[Answer[CellRecord]]:
    """Return a record for each column of results, and after them one for each error on another host."""
    every_warning = set()
    for answer in tried:
        every_warning.update(answer.record.warnings)
    warnings = sorted(every_warning)
    if columns > 1:
        log.debug("hosts disagree on %s, so it gets %d columns", tried[0].record.id, columns)
        warnings.append(DISAGREEMENT)

    first, *errors = _distinct(tried, _cell_meaning)
    answers = [first] * columns + errors
    cells = []
    for column, answer in enumerate(answers):
        cell = replace(answer.record, stack=_numbered(stack, column) or None, warnings=warnings)
        cells.append(Answer(cell, answer.run))
    return cells


def _result_meaning(result: Result) -> _ResultMeaning:
    return _ResultMeaning(
        is_accepted=not result.is_new,
        did_not_fail=not result.failed,
        outcome=result.outcome,
        known=result.known,
        source=result.source,
        used_gpu=result.used_gpu,
        signature=signature(result),
    )


def _cell_meaning(cell: CellRecord) -> tuple[bool, str]:
    """Return what makes two records of a cell the same answer, in an order that puts one that ran first."""
    return cell.status != Status.RAN, str(cell.reason or "")


def _distinct(answers: list[Answer[Record]], meaning_of: Callable[[Record], Hashable]) -> list[Answer[Record]]:
    """Return one answer for each meaning, chosen and ordered by content alone."""
    if len(answers) == 1:  # nearly always, and it saves most of the time of a large merge
        return answers
    by_meaning = defaultdict(list)
    for answer in answers:
        by_meaning[meaning_of(answer.record)].append(answer)
    meanings = sorted(by_meaning, key=repr)  # a meaning may hold None, which has no order
    return [_representative(by_meaning[meaning]) for meaning in meanings]


def _representative(answers: list[Answer[Record]]) -> Answer[Record]:
    if len(answers) == 1:  # its log need not be read
        return answers[0]
    return min(answers, key=_content)


def _content(answer: Answer[Record]) -> tuple[str, bool, str]:
    """Return a sort key that ignores the fields that merging changes, and prefers an answer with a log."""
    values = store.as_dict(answer.record)
    values.update(log=None, stack=None, warnings=None)
    log_text = store.read_log(answer.run, answer.record.log)
    return json.dumps(values, sort_keys=True), log_text is None, log_text or ""


def _best_reason(stacks: Iterable[_StackAnswers], shards_lost: bool) -> Answer[CellRecord]:
    """Return the record that best says why no host tried a cell."""
    answers = []
    for stack in stacks:
        answers += stack.cells
    best = min(answers, key=lambda answer: (_weakness(answer.record), _content(answer)))
    if shards_lost and not best.record.selected:
        return Answer(replace(best.record, reason=Absence.SHARD_LOST), best.run)
    return best


def _weakness(cell: CellRecord) -> int:
    if isinstance(cell.reason, Absence):
        return 1 + _WEAK_REASONS.index(cell.reason)
    return 0


def _numbered(stack: str, column: int) -> str:
    """Return STACK for the first column, STACK~2 for the second, and so on."""
    if column == 0:
        return stack
    return f"{stack}{_COLUMN_MARK}{column + 1}"


def unnumbered(stack: str | None) -> str:
    if not stack:
        return ""
    return stack.partition(_COLUMN_MARK)[0]
