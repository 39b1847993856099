"""One verdict for each stack: whether what was tested works there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from repromatrix.incell.wire import TextEnum
from repromatrix.report.grid import Column, Grid
from repromatrix.report.marks import State, state_of
from repromatrix.results.records import XFAIL, Status
from repromatrix.stack import builds
from repromatrix.util.versions import sort_key

SHORTEST_RANGE = 3  # fewer releases in a row are listed one by one


class Support(TextEnum):
    """Worst first."""

    FAILS = "fails"
    UNJUDGED = "could not be judged"
    INCOMPLETE = "not fully tested"
    UNTESTED = "not tested"
    KNOWN_ISSUES = "known issues"
    SUPPORTED = "supported"


def support_on(grid: Grid, column: Column) -> Support:
    """Skips and xfails do not count against a stack, since the tests themselves declare them."""
    if column.cell.is_further_column and column.cell.status != Status.ERROR:
        column = grid.first_column_of(column)  # which has every repro, and the worst of the hosts' answers
    results = column.results.values()
    states = Counter(state_of(result) for result in results if result.known != XFAIL)
    lacks_files = any(map(column.lacks, grid.files))

    if states[State.NEW]:
        return Support.FAILS
    if states[State.ERROR] or column.cell.status == Status.ERROR:
        return Support.UNJUDGED
    if states[State.NOT_RUN] or lacks_files or grid.run.lacks_tests or grid.run.finished is None:
        return Support.INCOMPLETE
    if states[State.KNOWN]:
        return Support.KNOWN_ISSUES
    if states[State.PASS]:  # which, on a GPU cell, is a pass that opened the GPU
        return Support.SUPPORTED
    return Support.UNTESTED


def as_ranges(releases: Sequence[str]) -> list[str]:
    """Return releases of torch in order, with a range only where no release between its ends is missing."""
    place_of = {release: place for place, release in enumerate(builds.releases())}
    stretches: list[list[str]] = []
    next_place = None
    for release in sorted(set(releases), key=sort_key):
        place = place_of.get(release)
        if place is None or place != next_place:
            stretches.append([])
        stretches[-1].append(release)
        next_place = None if place is None else place + 1

    ranges = []
    for stretch in stretches:
        if len(stretch) < SHORTEST_RANGE:
            ranges += stretch
        else:
            ranges.append(f"{stretch[0]} to {stretch[-1]}")
    return ranges
