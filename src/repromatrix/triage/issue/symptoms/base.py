"""What every kind of symptom has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from repromatrix.incell.wire import By, Outcome, TextEnum
from repromatrix.results.records import CellRecord, Result, Status
from repromatrix.results.samples import StoredSample

_PRECONDITION = re.compile(
    r"^(?:E| )*assert .*(?:is_available|device_count|__version__|version_info|platform)", re.MULTILINE
)


class Verdict(TextEnum):
    REPRODUCES = "reproduces"
    DOES_NOT_REPRODUCE = "does-not-reproduce"
    CANNOT_RUN = "cannot-run"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reason: str = ""  # in our own words
    quote: str = ""  # from the report or its code, so not to be trusted


@dataclass(frozen=True)
class Seen:
    """What the program did on one cell."""

    cell: CellRecord
    results: Sequence[Result] = ()
    log: str = ""  # of the most telling run
    samples: Sequence[StoredSample] = ()  # of the runs that passed
    is_reporters: bool = False

    @property
    def trouble(self) -> Result | None:
        """The first result that is no pass, leaving aside the skips beside a pass."""
        has_a_pass = any(result.outcome is Outcome.PASS for result in self.results)
        harmless = (Outcome.PASS, Outcome.SKIP) if has_a_pass else ()
        return next((result for result in self.results if result.outcome not in harmless), None)

    @property
    def failed_a_precondition(self) -> bool:
        """Whether the assertion that failed is one about the machine or a version."""
        trouble = self.trouble
        return bool(trouble and _PRECONDITION.search(f"{trouble.message}\n{self.log}"))

    @property
    def outputs(self) -> list[str]:
        """What it printed, once for each round. Several tests' rounds cannot be told apart, so only one is given."""
        if len(self.results) > 1 or not self.samples:
            return [self.log]
        return [sample.output or "" for sample in self.samples]


class Symptom:
    """What the reporter saw, and how to tell it on a cell."""

    kind: ClassVar[str | None] = None
    rounds: ClassVar[int] = 2  # on a cell where the program passes, since one pass may be chance
    by: By = By.OUTPUT
    timeout: float | None = None  # in place of the usual
    description = "none that could be recognised"  # in our own words
    quote = ""  # of the report

    def judge(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        if seen.cell.status is not Status.RAN or not seen.results:
            return Finding(Verdict.CANNOT_RUN, "the stack could not be set up", seen.cell.reason or "")
        if shown := self.shown_by_trouble(seen):
            return shown
        if trouble := seen.trouble:
            reason = "it fails in another way" if trouble.failed else "it does not get to run"
            return Finding(Verdict.CANNOT_RUN, reason, trouble.message)
        return self.after_a_pass(seen, everywhere)

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        """Return the finding, if it does not depend on the program's passing."""
        return None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        raise NotImplementedError


class Unstated(Symptom):
    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        if seen.trouble and seen.trouble.failed:
            return Finding(Verdict.UNCLEAR, "it fails, but the report does not say how it should", seen.trouble.message)
        return None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return Finding(Verdict.UNCLEAR, "it exits 0; the error, or the actual and the expected output, is needed")


def agreed(findings: Sequence[Finding]) -> Finding:
    if len({finding.verdict for finding in findings}) == 1:
        return findings[0]
    return Finding(Verdict.UNCLEAR, "it varies from one run to the next; a seed may settle it")
