"""Finds where the outcome changes along ordered versions. It decides what to try; the caller runs it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from repromatrix.results.records import FORMAT
from repromatrix.triage.bisect.trials import MATCH, PASS, Judge, Trial, Verdict

MOST_ERRORS = 3  # with no verdict yet: the repro itself is at fault, and each further try costs an environment


@dataclass(frozen=True)
class Step:
    version: str
    verdict: Verdict
    trial: Trial | None = None  # None: it was known beforehand that this version cannot be installed


@dataclass(frozen=True)
class Change:
    before: Step
    after: Step
    unjudged: list[Step]  # every version between the two


@dataclass(frozen=True)
class Bisection:
    changes: list[Change]
    steps: list[Step]  # oldest first
    tried: list[Step]  # in the order they ran
    versions: Sequence[str]
    sought: str | None  # the state of the failure that --bad or --match named

    def as_json(self) -> dict[str, Any]:
        changes = [
            {
                "before": change.before.version,
                "after": change.after.version,
                "from": change.before.verdict.outcome,
                "to": change.after.verdict.outcome,
                "unjudged": [step.version for step in change.unjudged],
            }
            for change in self.changes
        ]
        tried = [
            {"version": step.version, "outcome": step.verdict.outcome, "message": step.verdict.message}
            for step in self.tried
        ]
        return {"format": FORMAT, "changes": changes, "tried": tried}


class Search:
    """`unavailable` gives the reason for each version that is not worth a try."""

    def __init__(
        self,
        versions: Sequence[str],
        run: Callable[[str], Trial],
        *,
        is_cached: Callable[[str], bool] = lambda version: False,
        unavailable: Mapping[str, str] | None = None,
        match: re.Pattern[str] | None = None,
        hold_flavour: bool = True,
    ) -> None:
        self._all = versions
        self._unavailable = unavailable or {}
        self._versions = [version for version in versions if version not in self._unavailable]
        self._run = run
        self._is_cached = is_cached
        self._judge = Judge(match, hold_flavour=hold_flavour)
        self._sought = MATCH if match else None
        self._trials: dict[int, Trial] = {}

    def between_ends(self) -> Bisection:
        """Both ends first. An end that cannot be judged gives way to its neighbour."""
        while (index := self._next_end()) is not None or (index := self._next_inside()) is not None:
            self._try(index)
        return self.so_far()

    def outward_from(self, bad: str) -> Bisection:
        """Both edges of the failure seen at `bad`."""
        start = None if bad in self._unavailable else self._versions.index(bad)
        if start is not None and (state := self._try(start)) not in (None, PASS) and self._sought in (None, state):
            self._sought = state
            self._gallop(start, 0)
            self._gallop(start, len(self._versions) - 1)
            while (index := self._next_inside()) is not None:
                self._try(index)
        return self.so_far()

    def so_far(self) -> Bisection:
        tried = {one.version: Step(one.version, self._judge.verdict(one), one) for one in self._trials.values()}
        known = {version: Step(version, Verdict(None, "not-run", why)) for version, why in self._unavailable.items()}
        known.update(tried)
        place = {version: index for index, version in enumerate(self._all)}
        changes = []
        for low, high in self._differing():
            before, after = self._versions[low], self._versions[high]
            between = self._all[place[before] + 1 : place[after]]
            if self._sought in (None, self._state(low), self._state(high)) and set(between) <= known.keys():
                changes.append(Change(known[before], known[after], [known[version] for version in between]))
        steps = [known[version] for version in self._all if version in known]
        return Bisection(changes, steps, list(tried.values()), self._all, self._sought)

    def _try(self, index: int) -> str | None:
        if index not in self._trials:
            self._trials[index] = self._run(self._versions[index])
            self._judge.learn(self._trials[index])
        return self._state(index)

    def _state(self, index: int) -> str | None:
        return self._judge.verdict(self._trials[index]).state

    def _judged(self) -> list[int]:
        return [index for index in sorted(self._trials) if self._state(index) is not None]

    def _differing(self) -> list[tuple[int, int]]:
        return [(low, high) for low, high in pairwise(self._judged()) if self._state(low) != self._state(high)]

    def _next_end(self) -> int | None:
        judged, last = self._judged(), len(self._versions) - 1
        errors = sum(any(one.outcome == "error" for one in trial.results) for trial in self._trials.values())
        if not judged and errors >= MOST_ERRORS:
            return None
        outside = (index for index in range(last + 1) if not judged or not judged[0] <= index <= judged[-1])
        untried = (index for index in outside if index not in self._trials)
        return min(untried, key=lambda index: min(index, last - index), default=None)

    def _next_inside(self) -> int | None:
        """A cached version comes first wherever it lies: it narrows the range and builds nothing."""
        gaps = self._differing()
        if any(self._state(index) == self._sought for index in self._judged()):
            gaps = [gap for gap in gaps if self._sought in map(self._state, gap)]
        for low, high in gaps:
            untried = [index for index in range(low + 1, high) if index not in self._trials]
            if untried:
                middle = len(untried) // 2
                order = [untried[place] for place in sorted(range(len(untried)), key=lambda at: abs(at - middle))]
                return next((index for index in order if self._is_cached(self._versions[index])), order[0])
        return None

    def _gallop(self, start: int, end: int) -> None:
        """Steps of 1, 2, 4 and so on, until a version behaves differently. What is cached on the way goes first."""
        reached, index, distance, side = start, start, 1, 1 if end > start else -1
        while index != end:
            target = start + side * min(distance, abs(end - start))
            cached = (one for one in range(target, index, -side) if self._is_cached(self._versions[one]))
            index = next(cached, target)
            distance *= 2 if index == target else 1
            if (state := self._try(index)) == self._sought:
                reached = index
            elif state is not None:
                return
        # The end could not be judged. Old releases mostly fail to install in one long stretch: find where it begins.
        while abs(end - reached) > 1:
            index = (end + reached) // 2
            if (state := self._try(index)) is None:
                end = index
            elif state == self._sought:
                reached = index
            else:
                return
