"""The flags that narrow a run within its repros and suites: -k, -x and --failed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from repromatrix.errors import InputError
from repromatrix.results.records import XFAIL, Absence, Run, Status, folders_of

if TYPE_CHECKING:
    from _pytest.mark.expression import Expression

EVERYTHING = os.curdir  # as a name, it covers every repro

Failures = Mapping[str, frozenset[str]]  # by cell: the stored names of tests, files and folders


@dataclass(frozen=True)
class Selection:
    keyword: str | None = None
    stops_at_failure: bool = False
    failures: Failures | None = None  # if set, nothing else runs

    def __post_init__(self) -> None:
        if self.keyword:
            _compile(self.keyword)

    @property
    def narrows(self) -> bool:
        return bool(self.keyword) or self.stops_at_failure or self.failures is not None

    def as_flags(self) -> list[str]:
        flags = []
        if self.keyword:
            flags += ["-k", self.keyword]
        if self.stops_at_failure:
            flags.append("-x")
        if self.failures is not None:
            flags.append("--failed")
        return flags

    def matches_script(self, file: str) -> bool:
        """Whether -k takes a script, whose only keyword is its path. For tests, the cell's pytest decides."""
        if not self.keyword:
            return True

        def is_in_path(word: str, /, **_: object) -> bool:
            return word.lower() in file.lower()

        return _compile(self.keyword).evaluate(is_in_path)

    def admits(self, cell: str, name: str) -> bool:
        """Whether --failed takes this test or file: it failed there, or something that holds it did."""
        if self.failures is None:
            return True
        return not self.failures[cell].isdisjoint(with_holders(name))

    def admits_part_of(self, cell: str, path: str) -> bool:
        """Whether --failed takes this file or folder, or something in it."""
        return self.admits(cell, path) or any(path in with_holders(file) for file in self.failed_files(cell))

    def failed_files(self, cell: str) -> set[str]:
        """Return the files and folders in which something failed."""
        names = self.failures[cell] if self.failures else ()
        return {name.partition("::")[0] for name in names}


def failures_of(newest_first: Iterable[Run]) -> Failures:
    """Return what failed in the last run. Where -x or Ctrl-C kept that from a test, the run before it counts."""
    names = defaultdict(set)
    unreached_since: list[set[tuple[str, str]]] = []
    for run in newest_first:
        for cell, name in _failed_in(run):
            places = {(cell, holder) for holder in with_holders(name)}
            if all(places & unreached for unreached in unreached_since):
                names[cell].add(name)
        unreached_since.append(set(_unreached_in(run)))
        if not unreached_since[-1]:
            break
    return {cell: frozenset(failed) for cell, failed in names.items()}


def _failed_in(run: Run) -> Iterator[tuple[str, str]]:
    """Yield the cell and the name of what failed or was an error, known or not."""
    for cell in run.cells:
        if cell.status == Status.ERROR:
            yield cell.id, EVERYTHING
    for result in run.results:
        if result.is_new or (result.failed and result.known != XFAIL):
            yield result.cell, result.repro


def _unreached_in(run: Run) -> Iterator[tuple[str, str]]:
    cells_with_results = {result.cell for result in run.results}
    for cell in run.cells:
        if not run.finished and cell.selected and cell.id not in cells_with_results:
            yield cell.id, EVERYTHING
    for result in run.results:
        if result.pending or result.message is Absence.STOPPED:
            yield result.cell, result.repro


def with_holders(name: str) -> Iterator[str]:
    """Yield a name, then those of its classes, its file and its folders."""
    yield name
    while "::" in name:
        name = name.rpartition("::")[0]
        yield name
    yield from folders_of(name)
    yield EVERYTHING


@cache
def _compile(keyword: str) -> Expression:
    from _pytest.mark.expression import Expression

    try:
        return Expression.compile(keyword)
    except Exception as error:  # its class differs between releases of pytest
        raise InputError(f"-k {keyword!r} is not an expression: {error}. Join words with and, or and not.") from None
