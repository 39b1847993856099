"""What one version said about the repro, and whether that counts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from repromatrix.results.records import CellRecord, Result
from repromatrix.results.signature import signature

PASS, MATCH, OTHER = "pass", "match", "other"


@dataclass(frozen=True)
class Trial:
    version: str
    cell: CellRecord
    results: Sequence[Result] = ()

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failed]

    @property
    def flavour(self) -> str | None:
        """ "cpu", "cu" or "rocm". The default index moves from one CUDA to the next, but keeps to one of these."""
        found = re.match(r"cpu|cu|rocm", str(self.cell.observed.get("build")))
        return found[0] if found else None


@dataclass(frozen=True)
class Verdict:
    """`state` is equal for versions that behave alike, and None where the version could not be judged."""

    state: str | None
    outcome: str
    message: str = ""


class Judge:
    """A verdict can be withdrawn: a pass stops counting once a case that it skipped is seen to fail elsewhere."""

    def __init__(self, match: re.Pattern[str] | None, *, hold_flavour: bool) -> None:
        self._match = match
        self._hold_flavour = hold_flavour
        self._flavour: str | None = None
        self._failing: dict[str, bool] = {}  # each case seen to fail: whether it had opened the GPU

    def learn(self, trial: Trial) -> None:
        if self._hold_flavour and any(result.measured for result in trial.results):
            self._flavour = self._flavour or trial.flavour
        for result in self._sought(trial):
            if result.repro != result.file or len(trial.results) == 1:
                self._failing[result.repro] = self._failing.get(result.repro) or bool(result.used_gpu)

    def verdict(self, trial: Trial) -> Verdict:
        if trial.cell.status != "ran":
            return Verdict(None, trial.cell.status, trial.cell.reason or "")
        if self._flavour and trial.flavour and trial.flavour != self._flavour:
            return Verdict(None, "not-run", f"only another kind of build is offered, {trial.cell.observed['build']}")
        if sought := self._sought(trial):
            ways = sorted(f"{result.repro} {signature(result)}" for result in sought)
            return Verdict(MATCH if self._match else "\n".join(ways), sought[0].outcome, _message(sought, trial))
        for result in trial.results:
            if not result.measured and (result.outcome != "skip" or result.repro in self._failing):
                return Verdict(None, result.outcome, result.message)
            if result.outcome == "pass" and result.used_gpu is False and self._failing.get(result.repro):
                return Verdict(None, "skip", "it passed without opening the GPU")
        if trial.failures:
            return Verdict(OTHER, trial.failures[0].outcome, _message(trial.failures, trial))
        if any(result.measured for result in trial.results):
            return Verdict(PASS, "pass")
        return Verdict(None, "skip", trial.results[0].message if trial.results else "no test was found")

    def _sought(self, trial: Trial) -> list[Result]:
        return [one for one in trial.failures if self._match is None or self._match.search(one.message)]


def _message(failures: Sequence[Result], trial: Trial) -> str:
    first = failures[0]
    case = f"{first.repro.rpartition('::')[2]}: " if len(trial.results) > 1 else ""
    rate = f" (passed {first.passes} of {first.runs})" if first.outcome == "flaky" else ""
    more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
    return f"{case}{first.message}{rate}{more}"
