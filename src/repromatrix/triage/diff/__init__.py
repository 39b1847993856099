"""What changed between two runs. Cells are followed by id, so `latest` and `nightly` are followed across versions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from repromatrix.results.records import FORMAT, CellRecord, Result, Run
from repromatrix.results.signature import signature
from repromatrix.stack.observed import fields
from repromatrix.triage.explain.evidence import STACK_AXES

KINDS = ("broke", "fixed", "new", "lost", "changed")
_FIRST_FIELDS = {axis: place for place, axis in enumerate(STACK_AXES)}


@dataclass(frozen=True, slots=True)
class Change:
    """`before` and `after` are outcomes; a result that a run lacks is `not-run`."""

    cell: str
    repro: str
    before: str
    after: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class StackChange:
    cell: str
    field: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Diff:
    broke: list[Change] = field(default_factory=list)
    fixed: list[Change] = field(default_factory=list)
    new: list[Change] = field(default_factory=list)  # measured now and not before, whether it passes or fails
    lost: list[Change] = field(default_factory=list)  # measured before and not now
    changed: list[Change] = field(default_factory=list)  # still fails, in another way
    stack: list[StackChange] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        return bool(self.broke)

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {"format": FORMAT}
        for kind in KINDS:
            document[kind] = [
                {"cell": one.cell, "repro": one.repro, "from": one.before, "to": one.after}
                for one in getattr(self, kind)
            ]
        document["stack"] = [
            {"cell": one.cell, "field": one.field, "from": one.before, "to": one.after} for one in self.stack
        ]
        return document


def diff_runs(before: Run, after: Run) -> Diff:
    diff = Diff()
    old_results, new_results = _by_stack(before), _by_stack(after)
    old_cells, new_cells = _by_id(before), _by_id(after)
    for cell in {**new_cells, **old_cells}:
        now = new_cells.get(cell, [])
        for old, new in _paired(_ran(old_cells.get(cell, [])), _ran(now)):
            if old and new and old.stack != new.stack:
                diff.stack.extend(_stack_changes(old, new))
            was = old_results.get((cell, old.stack), {}) if old else {}
            found = new_results.get((cell, new.stack), {}) if new else {}
            absent, why = ("not-run", "no longer in the run") if new else _absence(now)
            was, found = _case_by_case(was, found), _case_by_case(found, was)
            for repro in sorted(was.keys() | found.keys()):
                one, other = was.get(repro), found.get(repro)
                if kind := _kind(one, other):
                    outcomes = (one.outcome if one else "not-run", other.outcome if other else absent)
                    getattr(diff, kind).append(
                        Change(cell, repro, *outcomes, _note(kind, one, other) if other else why)
                    )
    return diff


def _case_by_case(results: dict[str, Result], other: dict[str, Result]) -> dict[str, Result]:
    """A test file that fails as it is imported has one result, which speaks for each test that the other run has."""
    with_cases = {result.file for result in results.values() if result.repro != result.file}
    spread = {
        repro: results[case.file]
        for repro, case in other.items()
        if case.file not in other and case.file not in with_cases and case.file in results and results[case.file].failed
    }
    files = {result.file for result in spread.values()}
    return {repro: result for repro, result in results.items() if repro not in files} | spread


def _kind(old: Result | None, new: Result | None) -> str | None:
    if old is None or not old.measured:
        return "new" if new and new.measured else None
    if new is None or not new.measured:
        return "lost"
    if new.failed:
        if not old.failed:
            return "broke"
        return "changed" if (old.outcome, signature(old)) != (new.outcome, signature(new)) else None
    if old.used_gpu and new.used_gpu is False:
        return "lost"
    return "fixed" if old.failed else None


def _note(kind: str, old: Result | None, new: Result) -> str:
    notes = [new.message] if new.message and new.outcome != "pass" else []
    if kind == "lost" and new.measured:
        notes.append("it no longer opens the GPU")
    if new.failed and new.known:
        notes.append(f"known: {new.known}")
    if old and old.measured and new.measured and old.source != new.source:
        notes.append("the repro was edited")
    return "; ".join(notes)


def _absence(records: Sequence[CellRecord]) -> tuple[str, str]:
    for record in records:
        if record.status != "ran":
            return record.status, record.reason or ""
    return "not-run", "this stack is no longer in the run" if records else "the cell is no longer in the matrix"


def _paired(old: list[CellRecord], new: list[CellRecord]) -> Iterator[tuple[CellRecord | None, CellRecord | None]]:
    """A cell that ran on several machines has several stacks. Each is compared with the one most like it."""
    same = {record.stack: record for record in old}
    moved = []
    for record in new:
        if record.stack in same:
            yield same.pop(record.stack), record
        else:
            moved.append(record)
    left = list(same.values())
    pairs = [(one, other) for one in range(len(left)) for other in range(len(moved))]
    if len(pairs) > 1:
        old_fields, new_fields = ([fields(record.observed).items() for record in side] for side in (left, moved))
        pairs.sort(key=lambda pair: _distance(old_fields[pair[0]] ^ new_fields[pair[1]]))
    free_old, free_new = dict(enumerate(left)), dict(enumerate(moved))
    for one, other in pairs:
        if one in free_old and other in free_new:
            yield free_old.pop(one), free_new.pop(other)
    yield from ((record, None) for record in free_old.values())
    yield from ((None, record) for record in free_new.values())


def _distance(differences: set[tuple[str, str]]) -> tuple[bool, int]:
    """Software is upgraded more often than a GPU is swapped."""
    return any(name == "gpu" for name, _ in differences), len(differences)


def _stack_changes(old: CellRecord, new: CellRecord) -> list[StackChange]:
    was, now = fields(old.observed), fields(new.observed)
    names = sorted(was.keys() | now.keys(), key=lambda name: (_FIRST_FIELDS.get(name, 99), "." in name, name))
    if not ("fingerprints" in old.observed and "fingerprints" in new.observed):  # not looked at is not changed
        names = [name for name in names if not name.startswith("fingerprints.")]
    return [
        StackChange(new.id, name, was.get(name), now.get(name))
        for name in names
        if was.get(name) != now.get(name) and name != "packages.torch"
    ]


def _ran(records: Sequence[CellRecord]) -> list[CellRecord]:
    return [record for record in records if record.status == "ran"]


def _by_id(run: Run) -> dict[str, list[CellRecord]]:
    cells: dict[str, list[CellRecord]] = {}
    for record in run.cells:
        cells.setdefault(record.id, []).append(record)
    return cells


def _by_stack(run: Run) -> dict[tuple[str, str | None], dict[str, Result]]:
    results: dict[tuple[str, str | None], dict[str, Result]] = {}
    for result in run.results:
        results.setdefault((result.cell, result.stack), {})[result.repro] = result
    return results
