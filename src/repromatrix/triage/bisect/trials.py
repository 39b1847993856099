"""What one version did with the repro, and whether that counts as evidence."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from repromatrix.incell.wire import Outcome, TextEnum
from repromatrix.results.records import CellRecord, Result, Status
from repromatrix.results.signature import signature
from repromatrix.util.patterns import Pattern

log = logging.getLogger(__name__)


class Flavour(TextEnum):
    """A kind of torch build, as its tag begins. The default index moves from one CUDA to the next within one kind."""

    CPU = "cpu"
    CUDA = "cu"
    ROCM = "rocm"


class Behaviour(Enum):
    PASS = auto()
    MATCH = auto()  # it fails with a message that --match finds
    OTHER = auto()  # it fails, with no such message


@dataclass(frozen=True)
class DistinctFailure:
    """How a version fails when there is no --match: each failing case with its failure's signature."""

    cases: tuple[tuple[str, str], ...]


State = Behaviour | DistinctFailure  # equal for versions that behave alike


@dataclass(frozen=True)
class Trial:
    """The repro, run on one version."""

    version: str
    cell: CellRecord
    results: Sequence[Result] = ()

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failed]

    @property
    def measured(self) -> bool:
        return any(result.measured for result in self.results)

    @property
    def has_error(self) -> bool:
        return any(result.outcome == Outcome.ERROR for result in self.results)

    @property
    def build(self) -> str:
        return self.cell.observed.get("build") or ""

    @property
    def flavour(self) -> Flavour | None:
        for flavour in Flavour:
            if self.build.startswith(flavour):
                return flavour
        return None


@dataclass(frozen=True)
class Judgement:
    """What a trial says about its version."""

    state: State | None  # None where the version could not be judged
    outcome: Outcome
    message: str = ""

    @classmethod
    def undecided(cls, outcome: Outcome, reason: str) -> Judgement:
        return cls(None, outcome, reason)


class Judge:
    """Judges each trial in the light of all that it has learnt from.

    A judgement can be withdrawn: a pass stops counting once a case that it skipped is seen to fail elsewhere.
    """

    def __init__(self, match: Pattern | None, *, hold_flavour: bool) -> None:
        self._match = match
        self._hold_flavour = hold_flavour
        self._flavour: Flavour | None = None
        self._failing_cases: set[str] = set()
        self._failing_on_gpu: set[str] = set()  # those of them that had opened the GPU

    def learn(self, trial: Trial) -> None:
        if self._hold_flavour and not self._flavour and trial.measured and trial.flavour:
            self._flavour = trial.flavour
            log.debug("only %s builds count, since the first measured version has one", self._flavour.name)

        for failure in self._sought_failures(trial):
            if failure.repro == failure.file and len(trial.results) > 1:
                continue  # a whole file's failure beside other results is not a case
            self._failing_cases.add(failure.repro)
            if failure.used_gpu:
                self._failing_on_gpu.add(failure.repro)

    def judge(self, trial: Trial) -> Judgement:
        if trial.cell.status != Status.RAN:
            return Judgement.undecided(Outcome(trial.cell.status), trial.cell.reason or "")
        if self._flavour and trial.flavour and trial.flavour != self._flavour:
            return Judgement.undecided(Outcome.NOT_RUN, f"only another kind of build is offered, {trial.build}")

        sought = self._sought_failures(trial)
        if sought:
            state = Behaviour.MATCH if self._match else _distinct_failure(sought)
            return _failed(state, sought, trial)

        doubt = self._doubt_about(trial)
        if doubt:
            return doubt
        if trial.failures:
            return _failed(Behaviour.OTHER, trial.failures, trial)
        if trial.measured:
            return Judgement(Behaviour.PASS, Outcome.PASS)
        if trial.results:
            return Judgement.undecided(Outcome.SKIP, trial.results[0].message)
        return Judgement.undecided(Outcome.SKIP, "no test was found")

    def _sought_failures(self, trial: Trial) -> list[Result]:
        if self._match is None:
            return trial.failures
        return [failure for failure in trial.failures if self._match.found_in(failure.message)]

    def _doubt_about(self, trial: Trial) -> Judgement | None:
        """Return why a trial that did not show the bug may still have it, if it may."""
        for result in trial.results:
            if result.failed and self._match and self._match.too_slow_for(result.message):
                return Judgement.undecided(result.outcome, "--match takes too long on its message")
            is_harmless_skip = result.outcome == Outcome.SKIP and result.repro not in self._failing_cases
            if not result.measured and not is_harmless_skip:
                return Judgement.undecided(result.outcome, result.message)
            passed_without_gpu = result.outcome == Outcome.PASS and result.used_gpu is False
            if passed_without_gpu and result.repro in self._failing_on_gpu:
                return Judgement.undecided(Outcome.SKIP, "it passed without opening the GPU")
        return None


def _distinct_failure(failures: Sequence[Result]) -> DistinctFailure:
    cases = sorted((failure.repro, signature(failure)) for failure in failures)
    return DistinctFailure(tuple(cases))


def _failed(state: State, failures: Sequence[Result], trial: Trial) -> Judgement:
    """Return a judgement that quotes the first of the failures."""
    first = failures[0]
    message = str(first.message)
    if len(trial.results) > 1:
        _, _, case = first.repro.rpartition("::")
        message = f"{case}: {message}"
    if first.outcome == Outcome.FLAKY:
        message += f" (passed {first.passes} of {first.runs})"
    if len(failures) > 1:
        message += f" (and {len(failures) - 1} more)"
    return Judgement(state, first.outcome, message)
