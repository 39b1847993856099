"""`diff --strict`: whether the later run is in every way as good as the earlier one."""

from __future__ import annotations

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Run
from repromatrix.triage.compare.comparison import Likeness
from repromatrix.triage.diff.changes import Diff
from repromatrix.util.text import count, listed


def objections(diff: Diff, before: Run, after: Run) -> list[str]:
    """Return each reason to say no. A cell with `allow-failure` gives none."""
    allowed = after.allowed_to_fail
    lost = {(change.cell, change.repro) for change in diff.lost}
    errors = _errors(after) - _errors(before) - lost
    counted = {
        "broke": [change.cell for change in diff.broke],
        "new and failing": [change.cell for change in diff.new_failures],
        "no longer measured": [change.cell for change in diff.lost],
        "could not be judged": [cell for cell, _ in errors],
        "with other values": [change.cell for change in diff.values if change.verdict is Likeness.DIFFERS],
    }
    reasons = []
    for label, cells in counted.items():
        if number := sum(cell not in allowed for cell in cells):
            reasons.append(f"{number:,} {label}")
    if after.finished is None:
        reasons.append("the later run is unfinished")
    if not any(result.measured for result in before.results):
        reasons.append("the earlier run measured nothing")
    return reasons


def answer(reasons: list[str], diff: Diff) -> str:
    if reasons:
        return f"No: {listed(reasons)}."
    yes = "Yes: nothing newly fails, all that was measured still is, and no recorded value differs."
    doubtful = sum(change.verdict is Likeness.UNCLEAR for change in diff.values)
    return f"{yes} But those of {count(doubtful, 'test')} could not be compared." if doubtful else yes


def _errors(run: Run) -> set[tuple[str, str]]:
    return {(result.cell, result.repro) for result in run.results if result.outcome is Outcome.ERROR}
