"""A cell that stays open, so that its repros can run round after round, in turn with other cells'."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from repromatrix.errors import CellError
from repromatrix.incell.wire import Outcome
from repromatrix.matrix.cell import Cell
from repromatrix.repros.repro import Repro
from repromatrix.results.known_issues import KnownIssues
from repromatrix.results.masking import Mask
from repromatrix.results.store import RunWriter
from repromatrix.run.cell.verdicts import Verdict, combine, gravest
from repromatrix.run.inputs import Inputs
from repromatrix.run.measure.bench import Bench, Candidate
from repromatrix.run.measure.measurement import measure
from repromatrix.run.progress import Progress
from repromatrix.run.recorder import MOST_VALUE_BYTES_IN_A_CELL, Recorder


class RoundsRecorder(Recorder):
    """Stores one result for all the rounds so far, as `--repeat` would."""

    def __init__(
        self, cell: Cell, writer: RunWriter, progress: Progress, known_issues: KnownIssues, mask: Mask
    ) -> None:
        super().__init__(cell, writer, progress, known_issues, mask)
        self._round = 0
        self._verdicts: defaultdict[str, dict[int, list[Verdict]]] = defaultdict(dict)  # by name, and then by round

    def begin_round(self) -> None:
        self._round += 1

    def begin_anew(self) -> None:
        """Forget the rounds so far, which were of other text."""
        self._verdicts.clear()
        self.results.clear()
        self._room_for_values = MOST_VALUE_BYTES_IN_A_CELL

    def add(self, repro: Repro, name: str, verdict: Verdict, stamp: str | None = None) -> None:
        by_round = self._verdicts[name]
        by_round.setdefault(self._round, []).append(replace(verdict, samples=()))
        so_far = combine([gravest(verdicts) for verdicts in by_round.values()])
        self.results.pop(self.stored_name(name), None)
        super().add(repro, name, replace(so_far, samples=verdict.samples))


@dataclass
class OpenCell:
    recorder: RoundsRecorder
    measure: Callable[[Candidate | None], None] | None = None  # None if the cell could not start, or has stopped

    @property
    def has_a_pass(self) -> bool:
        return any(result.outcome is Outcome.PASS for result in self.recorder.results.values())

    def run_round(self, candidate: Candidate | None = None) -> None:
        if self.measure is None:
            return
        self.recorder.begin_round()
        try:
            self.measure(candidate)
        except (CellError, OSError) as error:
            self.measure = None
            self.recorder.cell_stopped(error)


def measure_round(bench: Bench, inputs: Inputs, candidate: Candidate | None) -> None:
    if candidate:
        (target,) = inputs.targets
        (repro,) = target.files
        inputs = replace(inputs, targets=[replace(target, files=[repro.with_text(candidate.text)])])
    measure(replace(bench, candidate=candidate), inputs)
