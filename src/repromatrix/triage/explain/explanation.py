"""What `explain` says about one repro."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from repromatrix.incell.wire import By
from repromatrix.triage.explain.workarounds import Workaround
from repromatrix.util.text import plain


@dataclass(frozen=True)
class Explanation:
    repro: str
    rule: str
    axes: list[str]
    workarounds: tuple[Workaround, ...] = ()
    next_cell: str | None = None  # what to run to tell apart the axes that changed together
    cases: int = 1  # more in a roll-up, whose `repro` is then their test or their file
    by: By | None = None  # if it is of a difference, and not of a failure

    @property
    def file(self) -> str:
        return self.repro.partition("::")[0]

    @property
    def title(self) -> str:
        title = self.repro if self.cases == 1 else f"{self.repro} ({self.cases} cases)"
        return f"{title}, by {self.by}" if self.by else title

    @property
    def workaround(self) -> str | None:
        """The workaround that changes least, as a sentence."""
        if not self.workarounds:
            return None
        smallest = min(self.workarounds, key=lambda workaround: len(workaround.changes))
        return plain(str(smallest))

    def as_json(self) -> dict[str, object]:
        return {
            "repro": self.repro,
            "rule": self.rule,
            "axes": self.axes,
            "workarounds": [workaround.as_json() for workaround in self.workarounds],
            "next_cell": self.next_cell,
            **({"by": self.by} if self.by else {}),
        }


def roll_up(explanations: Iterable[Explanation]) -> list[Explanation]:
    """Join a file's cases that fail alike into one explanation."""
    groups: dict[tuple[str, str, str | None, By | None], list[Explanation]] = {}
    for explanation in explanations:
        key = (explanation.file, explanation.rule, explanation.workaround, explanation.by)
        groups.setdefault(key, []).append(explanation)
    return [_join(group) for group in groups.values()]


def _join(group: Sequence[Explanation]) -> Explanation:
    first = group[0]
    if len(group) == 1:
        return first
    tests = {explanation.repro.partition("[")[0] for explanation in group}  # without their parameters
    name = tests.pop() if len(tests) == 1 else first.file
    return replace(first, repro=name, cases=len(group))
