"""The flags that narrow a run within its repros and suites: -k, -x and --failed."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from repromatrix.errors import InputError
from repromatrix.results.records import XFAIL, Run, Status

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
        return not self.failures[cell].isdisjoint(_with_holders(name))

    def admits_part_of(self, cell: str, path: str) -> bool:
        """Whether --failed takes this file or folder, or something in it."""
        return self.admits(cell, path) or any(path in _with_holders(file) for file in self.failed_files(cell))

    def failed_files(self, cell: str) -> set[str]:
        """Return the files and folders in which something failed."""
        names = self.failures[cell] if self.failures else ()
        return {name.partition("::")[0] for name in names}


def failures_of(run: Run) -> Failures:
    """Return what failed or was an error, known or not. A cell that was an error has failed as a whole."""
    names = defaultdict(set)
    for cell in run.cells:
        if cell.status == Status.ERROR:
            names[cell.id].add(EVERYTHING)
    for result in run.results:
        if result.is_new or (result.failed and result.known != XFAIL):
            names[result.cell].add(result.repro)
    return {cell: frozenset(failed) for cell, failed in names.items()}


def _with_holders(name: str) -> Iterator[str]:
    """Yield a name, then those of its classes, its file and its folders."""
    yield name
    while "::" in name:
        name = name.rpartition("::")[0]
        yield name
    yield from map(str, PurePath(name).parents)
    yield EVERYTHING


@cache
def _compile(keyword: str) -> Expression:
    from _pytest.mark.expression import Expression

    try:
        return Expression.compile(keyword)
    except Exception as error:  # its class differs between releases of pytest
        raise InputError(f"-k {keyword!r} is not an expression: {error}. Join words with and, or and not.") from None
