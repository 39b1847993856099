"""Masks what one cell found, judges it against the known issues, and stores it as it lands."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from repromatrix.errors import CellError, CellUnavailable, UserError
from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Outcome, Value
from repromatrix.matrix.axes.base import Check
from repromatrix.matrix.cell import Cell
from repromatrix.repros.repro import Repro
from repromatrix.results.known_issues import KnownIssues
from repromatrix.results.masking import Mask
from repromatrix.results.records import XFAIL, Absence, CellRecord, Result, Status
from repromatrix.results.samples import Sample, write_sample
from repromatrix.results.store import RunWriter
from repromatrix.results.stored_names import stored_names
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.masks import masked
from repromatrix.run.progress import Progress
from repromatrix.stack import observed as observed_stack

MOST_VALUE_BYTES_IN_A_CELL = 256 * 2**20


class Recorder:
    def __init__(
        self, cell: Cell, writer: RunWriter, progress: Progress, known_issues: KnownIssues, mask: Mask
    ) -> None:
        self.mask = mask
        self.record = CellRecord.of(cell, Status.NOT_RUN, Absence.PENDING)  # not masked
        self.fields: dict[str, str] = {}  # the observed stack, as conditions read it
        self.results: dict[str, Result] = {}  # by stored name
        self.has_new_failure = False
        self._pending: dict[str, Result] = {}  # by stored name
        self._not_resumable: set[str] = set()
        self._room_for_values = MOST_VALUE_BYTES_IN_A_CELL
        self._stored_names: dict[str, str] = {}  # by test id
        self._stored_sources: set[str] = set()
        self._lock = threading.Lock()
        self._writer = writer
        self._progress = progress
        self._known_issues = known_issues

    def say(self, text: str) -> None:
        self._progress.say(self.mask.secrets(text), self.record.id)

    def stored_record(self) -> CellRecord:
        return masked(self.record, self.mask)

    def say_once(self, text: str) -> None:
        """Say something that holds for the whole run."""
        self._progress.say_once(self.mask.secrets(text))

    def name_tests(self, test_ids: Sequence[str]) -> None:
        """Settle the names of all a file's tests. Their parameters may hold a secret or a path."""
        self._stored_names.update(stored_names(self.mask, test_ids))

    def stored_name(self, name: str) -> str:
        return self._stored_names.get(name) or stored_names(self.mask, [name])[name]

    def name_projects(self, projects: list[str]) -> None:
        self.record = replace(self.record, projects=projects)

    def cell_observed(self, observed: ObservedStack, check: Check, warnings: list[str]) -> None:
        """Store the cell's stack. One that is not what the cell declared is an error, and gets no digest."""
        record = replace(
            self.record,
            observed=observed,
            unconfirmed=check.unconfirmed,
            warnings=[*warnings, *check.warnings],
        )
        if check.errors:
            record = replace(record, status=Status.ERROR, reason="; ".join(check.errors))
        else:
            record = replace(record, status=Status.RAN, reason=None, stack=observed_stack.digest(observed))
        self.fields = observed_stack.fields(observed)
        self._store_cell(record)

    def cell_stopped(self, error: CellUnavailable | CellError | OSError) -> None:
        """Store why the cell could not start, or could not go on."""
        record = replace(self.record, status=Status.after(error), reason=str(error))
        if isinstance(error, CellError) and error.log:
            record = replace(record, log=self._store_log("set-up", error.log))
        self._store_cell(record)

    def expect(self, repro: Repro, names: Iterable[str]) -> None:
        """Store these as pending, so that each reads "not run" until it has a verdict, however the run ends."""
        pending = Verdict(Outcome.NOT_RUN, Absence.PENDING)
        results = [self._result(repro, name, pending) for name in names]
        with self._lock:
            self._store_source(repro)
            self._store([result for result in results if result.repro not in self.results])

    def add(self, repro: Repro, name: str, verdict: Verdict, stamp: str | None = None) -> None:
        result = self._judged(self._result(repro, name, verdict), name, verdict)
        log = verdict.log
        if not log and result.is_new and verdict.runs:
            log = verdict.message
        # Only one message is stored, so further failures could not be judged again. Samples belong to their own run.
        if verdict.also or verdict.samples:
            stamp = None
            self._not_resumable.add(result.repro)
        with self._lock:
            self._store_source(repro)
            self._store_samples(result, verdict.samples)
            self._store_with_log(replace(result, stamp=stamp), log)

    def add_stamps(self, names: Sequence[str], stamps: Mapping[Outcome, str | None]) -> None:
        """Store these results again, each with the stamp for its outcome."""
        stamped = []
        with self._lock:
            for name in map(self.stored_name, names):
                result = self.results.get(name)
                if result and stamps[result.outcome] and name not in self._not_resumable:
                    stamped.append(replace(result, stamp=stamps[result.outcome]))
            with _storing():
                self._writer.add(*stamped)

    def give_up(self, reason: str) -> None:
        """Store why all that is still pending will not run."""
        with self._lock:
            self._store([replace(result, message=reason) for result in self._pending.values()])

    def keep(self, name: str, earlier: Result, log: str) -> None:
        """Store an earlier run's result again, judged by today's known issues."""
        # Whether its message was generic is not stored, so only one that had a lookalike is searched for another.
        judged = self._known_issues.judge(
            replace(earlier, repro=name), self.fields, generic_message=earlier.looks_like is None
        )
        with self._lock:
            self._store_with_log(replace(judged, repro=earlier.repro, log=None), log)

    def _result(self, repro: Repro, name: str, verdict: Verdict) -> Result:
        assert self.record.stack
        return Result(
            cell=self.record.id,
            stack=self.record.stack,
            repro=self.stored_name(name),
            source=repro.source,
            outcome=verdict.outcome,
            message=verdict.message,
            known=XFAIL if verdict.xfail else None,
            isolation=verdict.isolation,
            used_gpu=self._gpu_use(verdict),
            runs=verdict.runs,
            passes=verdict.passes,
            seconds=round(verdict.seconds, 3),
            threads=verdict.threads,
        )

    def _judged(self, result: Result, name: str, verdict: Verdict) -> Result:
        """Return the result with the first of its failures that is new, if any is, and with its message masked."""
        # Known issues are matched before masking, as their authors saw the text.
        # One that names a test also covers a script that fails by calling that test.
        names = dict.fromkeys([name, result.repro, *(f"{name}::{test}" for test in verdict.raised_in)])
        messages = [verdict.message, *verdict.also] if result.failed else [verdict.message]
        failures = []
        for message in messages:
            candidates = [replace(result, repro=alias, message=message) for alias in names]
            judged = [
                self._known_issues.judge(candidate, self.fields, generic_message=verdict.generic_message)
                for candidate in candidates
            ]
            failures.append(min(judged, key=attrgetter("is_new")))
        shown = max(failures, key=attrgetter("is_new"))
        return replace(shown, repro=result.repro, message=self.mask.text(shown.message))

    def _gpu_use(self, verdict: Verdict) -> bool | None:
        """Return None where the question does not arise, or cannot be answered."""
        if not self.record.observed.get("gpus") or not verdict.runs or verdict.may_hide_gpu_use:
            return None
        return verdict.used_gpu

    def _store_cell(self, record: CellRecord) -> None:
        self.record = record
        with _storing():
            self._writer.add(self.stored_record())

    def _store_log(self, name: str, text: str) -> str:
        with _storing():
            return self._writer.add_log(self.record.id, name, self.mask.text(text))

    def _store_source(self, repro: Repro) -> None:
        if repro.source and repro.source not in self._stored_sources:
            self._stored_sources.add(repro.source)
            with _storing():
                self._writer.add_source(repro.source, self.mask.secrets(repro.text))

    def _store_samples(self, result: Result, samples: Sequence[Sample]) -> None:
        for sample in samples:
            output = sample.output and self.mask.text(sample.output)
            names = stored_names(self.mask, [f"::{name}" for name in sample.values])
            values = {names[f"::{name}"][2:]: self._storable(value) for name, value in sample.values.items()}
            with _storing():
                write_sample(self._writer.folder, result, replace(sample, output=output, values=values))

    def _storable(self, value: Value) -> Value:
        if "why_not" in value:
            return {"why_not": self.mask.text(value["why_not"])}
        size = len(value["data"]) * 3 // 4  # it is in base64
        if size > self._room_for_values:
            return {"why_not": f"a cell may record {MOST_VALUE_BYTES_IN_A_CELL // 2**20} MiB in one run"}
        self._room_for_values -= size
        return value

    def _store_with_log(self, result: Result, log: str) -> None:
        # A launcher may run a test that also runs by itself, and a session is named for a file that may be a script.
        other = self.results.get(result.repro)
        if other and _gravity(other) >= _gravity(result):
            return
        if log:
            result = replace(result, log=self._store_log(result.repro, log))
        self._store([result])

    def _store(self, results: list[Result]) -> None:
        with _storing():
            self._writer.add(*results)
        for result in results:
            if result.pending:
                self._pending.pop(result.file, None)  # its tests are now known by name
                self._pending[result.repro] = result
            else:
                self._pending.pop(result.repro, None)
                self.results[result.repro] = result
                self.has_new_failure |= result.is_new
            self._progress.result(result)


def _gravity(result: Result) -> tuple[bool, ...]:
    return result.is_new, result.failed, result.outcome is Outcome.NOT_RUN, result.measured


@contextlib.contextmanager
def _storing() -> Iterator[None]:
    """End the whole run if the results folder cannot be written. A plain OSError would end only the cell."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"results cannot be stored: {error.strerror}. Those so far are kept; go on with --resume."
        ) from error
