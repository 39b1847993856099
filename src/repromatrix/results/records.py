"""What a run holds. Field names are those of the stored and the published JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1

FAILURES = frozenset({"fail", "crash", "timeout", "flaky"})
MEASURED = FAILURES | {"pass"}
OUTCOMES = MEASURED | {"skip", "error", "not-run"}
STATUSES = frozenset({"ran", "not-run", "error"})

NOT_SELECTED = "not selected"
ENDED_FIRST = "the run ended first"


@dataclass(frozen=True, slots=True)
class CellRecord:
    """A cell on one observed stack. One that did not run has no `stack`; an `error` may still have `observed`."""

    id: str
    declared: dict[str, str]
    status: str
    reason: str | None = None
    stack: str | None = None
    observed: dict[str, Any] = field(default_factory=dict)
    unconfirmed: list[str] = field(default_factory=list)  # declared axes that could not be observed in full
    warnings: list[str] = field(default_factory=list)
    log: str | None = None

    @property
    def selected(self) -> bool:
        return not (self.status == "not-run" and self.reason == NOT_SELECTED)


@dataclass(frozen=True, slots=True)
class Result:
    """One repro on one cell's stack."""

    cell: str
    stack: str
    repro: str
    source: str
    outcome: str
    message: str = ""
    known: str | None = None  # a known issue's id, or "xfail"
    isolation: str | None = None
    used_gpu: bool | None = None  # None on a CPU cell
    runs: int = 0
    passes: int = 0
    seconds: float = 0.0
    log: str | None = None
    looks_like: str | None = None  # on a new failure: a known issue with this message, elsewhere
    not_reproduced: str | None = None  # on a pass: a known issue that applies to this stack

    @property
    def file(self) -> str:
        return self.repro.partition("::")[0]

    @property
    def pending(self) -> bool:
        return self.outcome == "not-run" and self.message == ENDED_FIRST

    @property
    def measured(self) -> bool:
        return self.outcome in MEASURED

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def is_new(self) -> bool:
        """Whether it fails the run."""
        return self.outcome == "error" or (self.failed and self.known is None)


@dataclass(frozen=True, slots=True)
class Header:
    """What is settled when a run starts."""

    run: str
    started: str
    kind: str = "run"  # or "merge", "bisect", "doctor"
    simulated: bool = False
    partial: bool = False  # some cells or repros were not selected
    rerun: list[str] = field(default_factory=list)  # arguments that name this run's matrix again: ["-m", "gpu.yaml"]
    known_issues: dict[str, dict[str, str | None]] = field(default_factory=dict)  # id: {"link", "workaround"}
    parents: list[str] = field(default_factory=list)  # the runs that it resumes or joins
    support: str = ""  # a digest of what shapes the repros besides their own files: conftests, helpers, pytest-args


@dataclass(frozen=True)
class Run:
    header: Header
    cells: list[CellRecord]
    results: list[Result]
    finished: str | None = None
    folder: Path | None = None  # RESULTS/runs/ID; None for one that was never stored

    def exit_code(self, *, strict: bool = False) -> int:
        if any(result.is_new for result in self.results) or any(cell.status == "error" for cell in self.cells):
            return 1
        if strict and any(cell.selected and cell.status == "not-run" for cell in self.cells):
            return 1
        return 0 if any(result.measured for result in self.results) else 5
