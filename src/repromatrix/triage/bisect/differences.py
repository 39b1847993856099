"""`bisect --by`: finds the versions at which a repro's output, values, time or memory change.

An outcome belongs to one version, but a difference belongs to two. So each step compares a pair.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from repromatrix.results.records import FORMAT
from repromatrix.triage.compare.comparison import Judgement, Likeness


@dataclass(frozen=True)
class Pair:
    """What came of comparing two versions."""

    before: str
    after: str
    judgement: Judgement
    obstacles: dict[str, str] = field(default_factory=dict)  # why either version cannot be compared with any

    @property
    def differs(self) -> bool:
        return self.judgement.verdict is Likeness.DIFFERS

    @property
    def detail(self) -> str:
        return "; ".join([self.judgement.detail, *self.judgement.lines])

    def as_json(self) -> dict[str, object]:
        return {
            "version": self.after,
            "baseline": self.before,
            "outcome": self.judgement.verdict,
            "message": self.detail,
        }


@dataclass(frozen=True)
class Change:
    pair: Pair
    unjudged: list[str]  # every version between the two

    def as_json(self) -> dict[str, object]:
        pair = self.pair
        return {
            "before": pair.before,
            "after": pair.after,
            "from": Likeness.SAME,
            "to": Likeness.DIFFERS,
            "unjudged": self.unjudged,
            "ratio": pair.judgement.ratio,
            "detail": pair.detail,
        }


@dataclass
class Differences:
    changes: list[Change] = field(default_factory=list)
    tried: list[Pair] = field(default_factory=list)
    unconfirmed: list[Pair] = field(default_factory=list)  # second measurements, which showed no difference
    obstacles: dict[str, str] = field(default_factory=dict)  # by version
    ends: Pair | None = None  # None if no two versions could be compared

    def as_json(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "changes": [change.as_json() for change in self.changes],
            "tried": [pair.as_json() for pair in self.tried],
            "unconfirmed": [pair.as_json() for pair in self.unconfirmed],
        }


MOST_OBSTACLES_AT_THE_ENDS = 6  # past this, the repro is at fault. Each further try costs an environment.


class DifferenceSearch:
    def __init__(
        self,
        versions: Sequence[str],
        compare: Callable[[str, str], Pair],
        *,
        is_cached: Callable[[str], bool],
        unavailable: dict[str, str],
    ) -> None:
        self._versions = list(versions)
        self._compare = compare
        self._is_cached = is_cached
        self._found = Differences(obstacles=dict(unavailable))

    def run(self) -> Differences:
        """Search only if the ends really differ. Otherwise noise would blame some version."""
        ends = self._found.ends = self._compare_ends()
        if ends and ends.differs:
            self._narrow(ends)
        return self._found

    def _compare_ends(self) -> Pair | None:
        for _ in range(MOST_OBSTACLES_AT_THE_ENDS):
            usable = self._usable(self._versions)
            if len(usable) < 2:
                break
            pair = self._try(usable[0], usable[-1])
            if not pair.obstacles:
                return pair
        return None

    def _narrow(self, pair: Pair) -> None:
        while inside := self._usable(self._between(pair)):
            middle = self._middle_of(inside)
            first_half = self._try(pair.before, middle)
            if middle in first_half.obstacles:
                continue
            halves = [half for half in (first_half, self._try(middle, pair.after)) if half.differs]
            if not halves:  # it changes little by little, or the noise hides where
                break
            for half in halves:
                self._narrow(half)
            return
        self._confirm(pair)

    def _confirm(self, pair: Pair) -> None:
        again = self._try(pair.before, pair.after)
        if again.differs:
            self._found.changes.append(Change(again, self._between(pair)))
        else:
            self._found.unconfirmed.append(again)

    def _try(self, before: str, after: str) -> Pair:
        pair = self._compare(before, after)
        self._found.tried.append(pair)
        self._found.obstacles.update(pair.obstacles)
        return pair

    def _middle_of(self, versions: Sequence[str]) -> str:
        """A cached version narrows the range too, and builds nothing."""
        middle = len(versions) // 2
        nearest_first = sorted(versions, key=lambda version: abs(versions.index(version) - middle))
        return next(filter(self._is_cached, nearest_first), nearest_first[0])

    def _between(self, pair: Pair) -> list[str]:
        return self._versions[self._versions.index(pair.before) + 1 : self._versions.index(pair.after)]

    def _usable(self, versions: Sequence[str]) -> list[str]:
        return [version for version in versions if version not in self._found.obstacles]
