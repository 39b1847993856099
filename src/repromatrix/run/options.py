"""How a run is to be done, as the command line says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.matrix.cell import Cell
from repromatrix.results.records import RunKind


@dataclass(frozen=True)
class RunOptions:
    results: Path
    kind: RunKind = RunKind.RUN
    selected: Sequence[Cell] = ()  # the part of the matrix that the run is for
    repeat: int = 1
    jobs: int | None = None  # None: the host's cores
    resume: bool = False
    rerun: Sequence[str] = ()  # the arguments that name this matrix again
    run_id: str | None = None  # processes that give the same id share one run
