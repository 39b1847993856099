"""Finds where the outcome changes along ordered versions. It decides what to try; the caller runs it.

The log names a version by its place in the range, because it may be the value of an environment variable.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from repromatrix.incell.wire import Outcome
from repromatrix.triage.bisect.bisection import Bisection, Boundary, Retraction, Step
from repromatrix.triage.bisect.trials import Behaviour, Judge, Judgement, State, Trial
from repromatrix.util.patterns import Pattern

log = logging.getLogger(__name__)

# So many errors before any version is judged mean that the repro is at fault. Each further try costs an environment.
MOST_ERRORS = 3


class _Gap(NamedTuple):
    """The indices of two judged versions that behave differently, with no judged version between them."""

    low: int
    high: int


class Search:
    """One bisect. `unavailable` gives the reason for each version that is not worth a try."""

    def __init__(
        self,
        versions: Sequence[str],
        run: Callable[[str], Trial],
        *,
        is_cached: Callable[[str], bool] = lambda version: False,
        unavailable: Mapping[str, str] | None = None,
        match: Pattern | None = None,
        hold_flavour: bool = True,
    ) -> None:
        self._all_versions = versions
        self._unavailable = unavailable or {}
        # Every index in this class is into this list.
        self._versions = [version for version in versions if version not in self._unavailable]
        self._run = run
        self._is_cached = is_cached
        self._judge = Judge(match, hold_flavour=hold_flavour)
        self._sought: State | None = Behaviour.MATCH if match else None
        self._trials: dict[int, Trial] = {}
        log.debug("%d of the %d versions can be tried", len(self._versions), len(versions))

    def between_ends(self) -> Bisection:
        """Try both ends, then narrow down each difference. An end that cannot be judged gives way to its neighbour."""
        # The ends are looked at before every step, since a later trial can withdraw the judgement of one.
        while self._try_an_end() or self._try_inside_a_gap():
            pass
        return self._findings()

    def outward_from(self, bad_version: str) -> Bisection:
        """Find both edges of the failure seen at `bad_version`."""
        if bad_version in self._unavailable:
            log.debug("stopping: the --bad version cannot be installed")
            return self._findings()

        start = self._versions.index(bad_version)
        state = self._try(start, "it was given as --bad")
        if state is None or state is Behaviour.PASS or not self._could_be_sought(state):
            log.debug("stopping: the --bad version does not show the bug")
            return self._findings()

        self._sought = state
        self._walk_outward(start, end=0)
        self._walk_outward(start, end=len(self._versions) - 1)
        while self._try_inside_a_gap():
            pass
        return self._findings()

    def confirm(self, bisection: Bisection, run_again: Callable[[str], Trial]) -> Bisection:
        """Run both sides of each boundary again, and keep only the boundaries whose sides behave as before."""
        sides = {}
        for boundary in bisection.boundaries:
            sides[boundary.before.version] = boundary.before
            sides[boundary.after.version] = boundary.after

        retractions = {}
        for version, first in sides.items():
            trial = run_again(version)
            second = Step(version, self._judge.judge(trial), trial)
            if second.state != first.state:
                retractions[version] = Retraction(first, second)

        confirmed = []
        for boundary in bisection.boundaries:
            if boundary.before.version not in retractions and boundary.after.version not in retractions:
                confirmed.append(boundary)
        log.debug("%d of %d changes were confirmed", len(confirmed), len(bisection.boundaries))
        return replace(bisection, boundaries=confirmed, retractions=list(retractions.values()))

    # Choosing what to try.

    def _try_an_end(self) -> bool:
        """Try the outermost version that lies beyond every judged one. Return whether there was one to try."""
        judged = self._judged()
        errors = sum(trial.has_error for trial in self._trials.values())
        if not judged and errors >= MOST_ERRORS:
            log.debug("stopping: the repro gave an error on %d versions, and none could be judged", errors)
            return False

        size = len(self._versions)
        untried = self._untried(range(size))
        if judged:
            untried = [index for index in untried if index < judged[0] or index > judged[-1]]
        if not untried:
            return False
        outermost = min(untried, key=lambda index: min(index, size - 1 - index))
        self._try(outermost, "it is the outermost that is left")
        return True

    def _try_inside_a_gap(self) -> bool:
        """Try a version in the first gap that matters. Return whether there was one to try."""
        for gap in self._gaps_to_narrow():
            untried = self._untried(range(gap.low + 1, gap.high))
            if untried:
                index = self._prefer_cached(_middle_first(untried))
                self._try(index, "it lies between two that behave differently")
                return True
        return False

    def _gaps_to_narrow(self) -> list[_Gap]:
        """Return the gaps beside the sought failure, or all of them until that failure has been seen."""
        gaps = self._gaps()
        states = [self._state(index) for index in self._judged()]
        if self._sought not in states:
            return gaps
        return [gap for gap in gaps if self._borders_sought(gap)]

    def _walk_outward(self, start: int, end: int) -> None:
        """Try versions 1, 2, 4 and more steps from `start` towards `end`, until one behaves differently."""
        direction = 1 if end > start else -1
        last_with_bug = start
        index = start
        distance = 1
        while index != end:
            target = start + direction * min(distance, abs(end - start))
            on_the_way = range(target, index, -direction)  # farthest first
            index = self._prefer_cached(on_the_way)
            if index == target:
                distance *= 2
            state = self._try(index, "it is the next step outward")
            if state == self._sought:
                last_with_bug = index
            elif state is not None:
                return
        self._find_edge_of_unjudged(last_with_bug, end)

    def _find_edge_of_unjudged(self, last_with_bug: int, unjudged: int) -> None:
        """Bisect towards an end that could not be judged: old releases mostly fail to install in one long stretch."""
        while abs(unjudged - last_with_bug) > 1:
            index = (unjudged + last_with_bug) // 2
            state = self._try(index, "it lies between the bug and versions that cannot be judged")
            if state is None:
                unjudged = index
            elif state == self._sought:
                last_with_bug = index
            else:
                return

    def _prefer_cached(self, candidates: Sequence[int]) -> int:
        """Return the first cached candidate, or else the first. A cached one narrows the range and builds nothing."""
        for index in candidates:
            if self._is_cached(self._versions[index]):
                log.debug("choosing version %d, whose environment is cached", index + 1)
                return index
        return candidates[0]

    def _try(self, index: int, why: str) -> State | None:
        if index not in self._trials:
            log.debug("trying version %d of %d: %s", index + 1, len(self._versions), why)
            trial = self._run(self._versions[index])
            self._trials[index] = trial
            self._judge.learn(trial)
            if self._state(index) is None:
                log.debug("version %d cannot be judged, so the search steps around it", index + 1)
        return self._state(index)

    # What is known so far.

    def _state(self, index: int) -> State | None:
        return self._judge.judge(self._trials[index]).state

    def _untried(self, indices: Sequence[int]) -> list[int]:
        return [index for index in indices if index not in self._trials]

    def _judged(self) -> list[int]:
        return [index for index in sorted(self._trials) if self._state(index) is not None]

    def _gaps(self) -> list[_Gap]:
        gaps = []
        for low, high in pairwise(self._judged()):
            if self._state(low) != self._state(high):
                gaps.append(_Gap(low, high))
        return gaps

    def _could_be_sought(self, state: State | None) -> bool:
        return self._sought is None or state == self._sought

    def _borders_sought(self, gap: _Gap) -> bool:
        return any(self._could_be_sought(self._state(index)) for index in gap)

    def _findings(self) -> Bisection:
        tried = [Step(trial.version, self._judge.judge(trial), trial) for trial in self._trials.values()]
        steps = {step.version: step for step in tried}
        for version, reason in self._unavailable.items():
            steps[version] = Step(version, Judgement.undecided(Outcome.NOT_RUN, reason))
        return Bisection(
            boundaries=self._boundaries(steps),
            steps=[steps[version] for version in self._all_versions if version in steps],
            tried=tried,
            sought=self._sought,
        )

    def _boundaries(self, steps: Mapping[str, Step]) -> list[Boundary]:
        """Return the gaps beside the sought failure in which nothing is left to try."""
        places = {version: place for place, version in enumerate(self._all_versions)}
        boundaries = []
        for gap in self._gaps():
            before = self._versions[gap.low]
            after = self._versions[gap.high]
            between = self._all_versions[places[before] + 1 : places[after]]
            is_closed = all(version in steps for version in between)
            if is_closed and self._borders_sought(gap):
                unjudged = [steps[version] for version in between]
                boundaries.append(Boundary(steps[before], steps[after], unjudged))
        return boundaries


def _middle_first(indices: Sequence[int]) -> list[int]:
    middle = len(indices) // 2
    places = sorted(range(len(indices)), key=lambda place: abs(place - middle))
    return [indices[place] for place in places]
