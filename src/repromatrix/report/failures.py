"""A run's new failures and errors, with those that fail alike taken together."""

from __future__ import annotations

from repromatrix.report.grid import Grid
from repromatrix.report.grouping import group
from repromatrix.results.records import Result
from repromatrix.results.signature import signature
from repromatrix.util.text import natural


def like_failures(grid: Grid) -> list[list[Result]]:
    """Return a list for each kind of failure, the commonest first. Each is in the table's order."""
    position = {column: index for index, column in enumerate(grid.columns)}
    failures = [result for result in grid.results if result.is_new]
    failures.sort(key=lambda result: (natural(result.repro), position[grid.column_of(result)]))
    kinds = group(failures, lambda result: (result.outcome, signature(result), result.looks_like))
    return sorted(kinds.values(), key=len, reverse=True)
