"""What a run holds. Field names are those of the stored and the published JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path, PurePath

from repromatrix.errors import CellError, CellUnavailable, ExitCode
from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Outcome, TextEnum
from repromatrix.matrix.cell import Cell

FORMAT = 1
# A stored run that may hold a stack of another system than Linux. Releases that would not say so refuse it.
FORMAT_WITH_SYSTEMS = 2

FAILURES = frozenset({Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT, Outcome.FLAKY})
MEASURED = FAILURES | {Outcome.PASS}
XFAIL = "xfail"  # in place of a known issue's id, for a failure that pytest expected


class Status(TextEnum):
    """What became of a cell."""

    RAN = "ran"
    NOT_RUN = "not-run"
    ERROR = "error"

    @classmethod
    def after(cls, error: CellUnavailable | CellError | OSError) -> Status:
        """Return the status of a cell that this exception stopped."""
        return cls.NOT_RUN if isinstance(error, CellUnavailable) else cls.ERROR


class Absence(TextEnum):
    """The states of a cell or a result that was not run, though nothing spoke against running it.

    A member stands in place of a reason or a message, and is tested with `is`. Its value is what users read, and how
    format 1 spells the state, so only the store turns text into one.
    """

    PENDING = "the run ended first"
    SHARD_LOST = "not selected by any shard that could be read"
    NOT_SELECTED = "not selected"
    DESELECTED = "deselected by this run's own arguments to pytest"  # a run with such a result is partial
    STOPPED = "-x stopped the cell at its first new failure"


class RunKind(TextEnum):
    """The command that made a run."""

    RUN = "run"
    MERGE = "merge"
    BISECT = "bisect"
    DOCTOR = "doctor"


@dataclass(frozen=True, slots=True)
class CellRecord:
    """A cell on one observed stack. One that did not run has no `stack`; an error may still have `observed`."""

    id: str
    declared: dict[str, str]
    status: Status
    reason: Absence | str | None = None
    stack: str | None = None  # a digest of `observed`
    observed: ObservedStack = field(default_factory=ObservedStack)
    unconfirmed: list[str] = field(default_factory=list)  # declared axes that could not be observed in full
    warnings: list[str] = field(default_factory=list)
    log: str | None = None
    named: bool = False  # its id is a `name` that the user chose; stored, but not published
    projects: list[str] = field(default_factory=list)  # those that `install` built, as "kornia 0.8.1"; likewise
    allows_failure: bool = False  # its block has `allow-failure`

    @classmethod
    def of(cls, cell: Cell, status: Status, reason: Absence | str | None) -> CellRecord:
        """Return the record of a cell whose stack has not been observed."""
        return cls(
            cell.id, dict(cell.declared), status, reason, named=cell.named, allows_failure=cell.block.allow_failure
        )

    @property
    def selected(self) -> bool:
        return self.reason is not Absence.NOT_SELECTED

    @property
    def pending(self) -> bool:
        return self.reason is Absence.PENDING

    @property
    def is_further_column(self) -> bool:
        """Whether a merge added it, as STACK~2 or later, for only those answers on which hosts differ."""
        return "~" in (self.stack or "")


@dataclass(frozen=True, slots=True)
class Result:
    """One repro on one cell's stack."""

    cell: str
    stack: str
    repro: str
    source: str  # a digest of the repro's file
    outcome: Outcome
    message: Absence | str = ""
    known: str | None = None  # a known issue's id, or XFAIL
    isolation: str | None = None
    used_gpu: bool | None = None  # None on a CPU cell
    runs: int = 0
    passes: int = 0
    seconds: float = 0.0
    log: str | None = None
    looks_like: str | None = None  # on a new failure: a known issue with this message, elsewhere
    not_reproduced: str | None = None  # on a pass: a known issue that applies to this stack
    threads: int | None = None  # how many the repro was given for its parallel operations
    stamp: str | None = None  # of all that shaped it, without which `--resume` runs it again; stored, but not published

    @property
    def file(self) -> str:
        return self.repro.partition("::")[0]

    @property
    def pending(self) -> bool:
        return self.message is Absence.PENDING

    @property
    def is_missing(self) -> bool:
        """Whether it did not run, though it was selected."""
        is_unselected = self.message is Absence.NOT_SELECTED or self.message is Absence.DESELECTED
        return self.outcome == Outcome.NOT_RUN and not is_unselected

    @property
    def measured(self) -> bool:
        return self.outcome in MEASURED

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def is_new(self) -> bool:
        """Whether it fails the run, unless its cell allows that."""
        if self.failed:
            return self.known is None
        return self.outcome == Outcome.ERROR


@dataclass(frozen=True, slots=True)
class Header:
    """What is settled when a run starts."""

    run: str
    started: str
    kind: RunKind = RunKind.RUN
    simulated: bool = False
    partial: bool = False  # some cells or repros were not selected
    rerun: list[str] = field(default_factory=list)  # arguments that name this run's matrix again: ["-m", "gpu.yaml"]
    known_issues: dict[str, dict[str, str | None]] = field(default_factory=dict)  # id: {"link", "workaround"}
    parents: list[str] = field(default_factory=list)  # the runs that it resumes or joins
    left_out: list[str] = field(default_factory=list)  # files and folders that were not selected, or only in part
    title: str | None = None  # the `title` setting
    commits: list[str] = field(default_factory=list)  # of the project's folder; several after a merge


@dataclass(frozen=True)
class Run:
    header: Header
    cells: list[CellRecord]
    results: list[Result]
    finished: str | None = None
    folder: Path | None = None  # RESULTS/runs/ID; None for one that was never stored

    @property
    def has_deselected(self) -> bool:
        """Whether pytest's arguments, as a flag or a variable gave them, left tests out."""
        return any(result.message is Absence.DESELECTED for result in self.results)

    @property
    def lacks_tests(self) -> bool:
        """Whether it is partial in its repros or tests, and not only in its cells."""
        return bool(self.header.left_out) or self.has_deselected

    @property
    def whole_stacks(self) -> set[tuple[str, str | None]]:
        """The cell and stack of each that ran every test, and so saw how its suites ended."""
        if self.finished is None or self.lacks_tests:
            return set()
        return {(cell.id, cell.stack) for cell in self.cells if cell.status == Status.RAN}

    @property
    def allowed_to_fail(self) -> set[str]:
        """The ids of the cells that cannot fail the run."""
        return {cell.id for cell in self.cells if cell.allows_failure}

    def exit_code(self, *, strict: bool = False) -> ExitCode:
        allowed = self.allowed_to_fail
        binding = [result for result in self.results if result.cell not in allowed]
        if any(result.is_new for result in binding):
            return ExitCode.FAILED
        if strict and any(result.is_missing for result in binding):
            return ExitCode.FAILED
        for cell in self.cells:
            if cell.id in allowed:
                continue
            if cell.status == Status.ERROR:
                return ExitCode.FAILED
            if strict and cell.selected and cell.status == Status.NOT_RUN:
                return ExitCode.FAILED
        if any(result.measured for result in self.results):
            return ExitCode.OK
        return ExitCode.NOTHING_MEASURED


def folders_of(file: str) -> list[str]:
    """Return the ids of the folders above a result's file."""
    return [str(folder) for folder in PurePath(file).parents]
