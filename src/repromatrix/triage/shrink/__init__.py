"""Cuts a repro down, while it still shows the same thing."""

from __future__ import annotations

import ast
import contextlib
import time
from collections.abc import Callable

from repromatrix.triage.shrink.readability import Readability
from repromatrix.triage.shrink.statements import without_each_group


class _OutOfTime(Exception):
    pass


class Shrinker:
    """`holds` runs a candidate. `accepted` stays valid if the search is interrupted."""

    def __init__(self, start: str, holds: Callable[[str], bool], *, kept_lines: frozenset[str] = frozenset()) -> None:
        self.accepted = [start]  # each is smaller than the one before
        self.tries = 0
        self.is_finished = False
        self._holds = holds
        self._readability = Readability(start, kept_lines)
        self._answers = {start: True}
        self._deadline = 0.0

    def run(self, seconds: float) -> None:
        from pysource_minimize import minimize

        self._deadline = time.monotonic() + seconds
        with contextlib.suppress(_OutOfTime):
            self._drop_groups()
            minimize(self.accepted[-1], self._check, retries=0)
            self._drop_groups()
            self.is_finished = True

    def _drop_groups(self) -> None:
        """Whole strands of unrelated code go first, in a few runs. They make every later run slow."""
        while any(self._check(candidate) for candidate in without_each_group(self.accepted[-1])):
            pass

    def _check(self, candidate: str) -> bool:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        if candidate not in self._answers:
            self._answers[candidate] = self._readability.admits(candidate) and self._try(candidate)
        if self._answers[candidate] and len(candidate) < len(self.accepted[-1]):
            self.accepted.append(candidate)
        return self._answers[candidate]

    def _try(self, candidate: str) -> bool:
        self.tries += 1
        return self._holds(candidate)


def normalised(source: str) -> str:
    """Return it as every candidate is spelt: without comments, and with each statement on one line."""
    return ast.unparse(ast.parse(source))
