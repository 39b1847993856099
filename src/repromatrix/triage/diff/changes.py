"""What a diff holds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from repromatrix.incell.wire import Outcome, TextEnum
from repromatrix.results.records import FAILURES, FORMAT
from repromatrix.triage.compare.comparison import Likeness


class ChangeKind(TextEnum):
    """How a result changed. A diff lists the kinds in this order."""

    BROKE = "broke"
    FIXED = "fixed"
    NEW = "new"  # measured in the later run only, whether it passes or fails
    LOST = "lost"  # measured in the earlier run only
    CHANGED = "changed"  # still fails, in another way


@dataclass(frozen=True, slots=True)
class Change:
    """One repro on one cell, in both runs. A result that a run lacks is `not-run`."""

    cell: str
    repro: str
    before: Outcome
    after: Outcome
    note: str = ""
    is_expected: bool = False  # pytest expected the later failure

    def as_json(self) -> dict[str, str]:
        return {"cell": self.cell, "repro": self.repro, "from": self.before, "to": self.after}


@dataclass(frozen=True, slots=True)
class StackChange:
    """One observed field of one cell, in both runs."""

    cell: str
    field: str
    before: str | None
    after: str | None

    def as_json(self) -> dict[str, str | None]:
        return {"cell": self.cell, "field": self.field, "from": self.before, "to": self.after}


@dataclass(frozen=True, slots=True)
class ValueChange:
    """One test on one cell, whose recorded values differ between the runs, or cannot be compared."""

    cell: str
    repro: str
    verdict: Likeness
    detail: str


@dataclass(frozen=True)
class Diff:
    broke: list[Change] = field(default_factory=list)
    fixed: list[Change] = field(default_factory=list)
    new: list[Change] = field(default_factory=list)
    lost: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    stack: list[StackChange] = field(default_factory=list)
    values: list[ValueChange] = field(default_factory=list)

    @property
    def new_failures(self) -> list[Change]:
        return [change for change in self.new if change.after in FAILURES and not change.is_expected]

    def by_kind(self) -> dict[ChangeKind, list[Change]]:
        """Return the list of changes of each kind, including the empty lists."""
        return {
            ChangeKind.BROKE: self.broke,
            ChangeKind.FIXED: self.fixed,
            ChangeKind.NEW: self.new,
            ChangeKind.LOST: self.lost,
            ChangeKind.CHANGED: self.changed,
        }

    def changes(self) -> Iterator[tuple[ChangeKind, Change]]:
        """Yield every change of a result with its kind, one kind after another."""
        for kind, changes in self.by_kind().items():
            for change in changes:
                yield kind, change

    def as_json(self) -> dict[str, object]:
        document: dict[str, object] = {"format": FORMAT}
        for kind, changes in self.by_kind().items():
            document[kind.value] = [change.as_json() for change in changes]
        document["stack"] = [change.as_json() for change in self.stack]
        document["values"] = [asdict(change) for change in self.values]
        return document
