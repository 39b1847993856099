"""Masks what a cell found, judges it against the known issues, and stores it as it lands."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from repromatrix.errors import UserError
from repromatrix.repros.discover import Repro
from repromatrix.results.known_issues import KnownIssues
from repromatrix.results.masking import Mask
from repromatrix.results.records import Absence, CellRecord, Result
from repromatrix.results.store import RunWriter
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.progress import Progress
from repromatrix.stack.observed import fields

# These never come from a variable, and a passed TORCH_VERSION=2.5.1 must not turn the table's headings into stars.
THE_STACKS_NAME = ("torch", "build", "python", "cuda", "rocm", "driver", "gpu", "arch", "backend", "packages")


def masked(record: CellRecord, mask: Mask) -> CellRecord:
    declared, observed, reason, warnings = mask.fields(
        [record.declared, record.observed, record.reason, record.warnings]
    )
    for hidden, real in ((declared, record.declared), (observed, record.observed)):
        hidden.update({name: real[name] for name in THE_STACKS_NAME if name in real})
    return replace(record, declared=declared, observed=observed, reason=reason, warnings=warnings)


class Recorder:
    """Of one cell."""

    def __init__(
        self, writer: RunWriter, progress: Progress, known: KnownIssues, mask: Mask, record: CellRecord
    ) -> None:
        self.mask = mask
        self.record = record  # as observed; what is stored is masked
        self.fields: dict[str, str] = {}
        self.results: dict[str, Result] = {}
        self._writer = writer
        self._progress = progress
        self._known = known

    def say(self, text: str) -> None:
        self._progress.say(self.mask.secrets(text), self.record.id)

    def update_cell(self, record: CellRecord, log: str = "") -> None:
        with _storing():
            if log:
                record = replace(record, log=self._writer.add_log(record.id, "set-up", self.mask.text(log)))
            self.record, self.fields = record, fields(record.observed)
            self._writer.add(masked(record, self.mask))

    def expect(self, repro: Repro, names: Iterable[str]) -> None:
        """Until each has a verdict it reads "not run", however the run ends."""
        self._store([self._result(repro, name, Verdict("not-run", Absence.PENDING)) for name in names])

    def add(self, repro: Repro, name: str, verdict: Verdict) -> None:
        result = self._result(repro, name, verdict)
        if verdict.log or (result.is_new and verdict.runs):
            with _storing():
                log = self._writer.add_log(result.cell, result.repro, self.mask.text(verdict.log or verdict.message))
            result = replace(result, log=log)
        self._store([result])

    def _result(self, repro: Repro, name: str, verdict: Verdict) -> Result:
        assert self.record.stack
        was_seen = verdict.runs and not verdict.may_hide_gpu_use
        result = Result(
            self.record.id,
            self.record.stack,
            name,
            repro.source,
            verdict.outcome,
            verdict.message,
            known=verdict.known,
            isolation=verdict.isolation,
            used_gpu=verdict.used_gpu if self.record.observed.get("gpus") and was_seen else None,
            runs=verdict.runs,
            passes=verdict.passes,
            seconds=round(verdict.seconds, 3),
        )
        judged = self._known.judge(result, self.fields)
        return replace(judged, repro=self.stored_name(repro, name), message=self.mask.text(verdict.message))

    def stored_name(self, repro: Repro, name: str) -> str:
        """A test's parameters may hold a secret or a path."""
        return repro.id + self.mask.text(name[len(repro.id) :])

    def _store(self, results: list[Result]) -> None:
        with _storing():
            self._writer.add(*results)
        for result in results:
            if not result.pending:
                self.results[result.repro] = result
            self._progress.result(result)


@contextlib.contextmanager
def _storing() -> Iterator[None]:
    """This ends the run, where a cell's own trouble would end only the cell."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"results cannot be stored: {error.strerror}. Those so far are kept; go on with --resume."
        ) from error
