"""A diff for the terminal: each cell's changes beside what changed in its stack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from repromatrix.results.records import Run
from repromatrix.triage.diff import KINDS, Change, Diff, StackChange
from repromatrix.util.text import count, listed, plain

_LABELS = {"broke": "broke", "fixed": "fixed", "new": "new", "lost": "lost", "changed": "fails differently"}


def diff_lines(diff: Diff, before: Run, after: Run) -> Iterator[str]:
    yield plain(f"From {_name(before)} to {_name(after)}")
    changes: dict[str, dict[str, list[Change]]] = {}
    for kind in KINDS:
        for change in getattr(diff, kind):
            changes.setdefault(change.cell, {}).setdefault(kind, []).append(change)
    stacks: dict[str, list[StackChange]] = {}
    for moved in diff.stack:
        stacks.setdefault(moved.cell, []).append(moved)
    for cell in {**changes, **stacks}:
        yield ""
        yield plain(cell)
        yield from (f"  {plain(line)}" for line in _stack_lines(stacks.get(cell, [])))
        for kind, group in changes.get(cell, {}).items():
            yield from (f"  {_LABELS[kind]}: {plain(line)}" for line in _change_lines(kind, group))
    yield ""
    yield _summary(diff, after)


def _name(run: Run) -> str:
    marks = ["SIMULATED"] * run.header.simulated + ["unfinished"] * (run.finished is None)
    return f"{run.header.run} ({', '.join(marks)})" if marks else run.header.run


def _stack_lines(changes: Sequence[StackChange]) -> Iterator[str]:
    def moved(one: StackChange) -> str:
        return f"{one.field.removeprefix('packages.')} {one.before or 'none'} -> {one.after or 'none'}"

    if main := [moved(one) for one in changes if not one.field.startswith("packages.")]:
        yield f"stack: {', '.join(main)}"
    if packages := [moved(one) for one in changes if one.field.startswith("packages.")]:
        yield f"packages: {listed(packages, limit=8)}"


def _change_lines(kind: str, changes: Sequence[Change]) -> Iterator[str]:
    """Cases of one file that changed alike share a line; so does all that was lost for one reason, or is a new pass."""
    groups: dict[tuple[str, str, str, str], list[Change]] = {}
    for one in changes:
        whole_cell = kind == "lost" or (kind == "new" and one.after == "pass")
        file = "" if whole_cell else one.repro.partition("::")[0]
        groups.setdefault((file, one.before, one.after, one.note), []).append(one)
    for (file, before, after, note), group in groups.items():
        if len(group) <= 2:
            title = listed([one.repro for one in group])
        else:
            title = f"{file} ({len(group)} cases)" if file else count(len(group), "repro")
        yield f"{title}: {before} -> {after}" + (f" ({plain(note, 200)})" if note else "")


def _summary(diff: Diff, after: Run) -> str:
    counts = [f"{len(getattr(diff, kind))} {_LABELS[kind]}" for kind in KINDS if getattr(diff, kind)]
    if counts:
        return f"{', '.join(counts)}.".replace(" lost", " no longer measured")
    measured = sum(result.measured for result in after.results)
    return f"No outcome changed among {count(measured, 'measured result')}." if measured else "Nothing was measured."
