"""A cell that stays open, so that its repros can run round after round, in turn with other cells'."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from repromatrix.errors import CellError
from repromatrix.incell.wire import Outcome
from repromatrix.repros.repro import Repro
from repromatrix.run.cell.verdicts import Verdict, combine, gravest
from repromatrix.run.recorder import Recorder


class RoundsRecorder(Recorder):
    """Stores one result for all the rounds so far, as `--repeat` would."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._round = 0
        self._verdicts: defaultdict[str, dict[int, list[Verdict]]] = defaultdict(dict)  # by name, and then by round

    def begin_round(self) -> None:
        self._round += 1
        self._progress.stage(f"round {self._round}")

    def add(self, repro: Repro, name: str, verdict: Verdict, stamp: str | None = None) -> None:
        by_round = self._verdicts[name]
        by_round.setdefault(self._round, []).append(replace(verdict, samples=()))
        so_far = combine([gravest(verdicts) for verdicts in by_round.values()])
        self.results.pop(self.stored_name(name), None)
        super().add(repro, name, replace(so_far, samples=verdict.samples))


@dataclass
class OpenCell:
    recorder: RoundsRecorder
    measure: Callable[[], None] | None = None  # None if the cell could not start, or has stopped

    @property
    def has_a_pass(self) -> bool:
        return any(result.outcome is Outcome.PASS for result in self.recorder.results.values())

    def run_round(self) -> None:
        if self.measure is None:
            return
        self.recorder.begin_round()
        try:
            self.measure()
        except (CellError, OSError) as error:
            self.measure = None
            self.recorder.cell_stopped(error)
