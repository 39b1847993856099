"""What one place in the table says, for one result or for a file's cases rolled up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from repromatrix.results.records import Result
from repromatrix.util.text import count


@dataclass(frozen=True)
class State:
    name: str
    letter: str  # where the terminal has room for one character
    symbol: str
    meaning: str


# Worst first: a roll-up takes the first of these that any of its cases has.
STATES = {
    state.name: state
    for state in (
        State("new", "F", "✗", "a failure that is not known"),
        State("error", "E", "!", "could not be judged"),
        State("known", "k", "△", "fails, as a known issue says"),
        State("not-run", "-", "·", "not run"),
        State("no-gpu", "c", "◌", "passed without opening the GPU, so no evidence about it"),
        State("pass", "+", "✓", "passed"),
        State("skip", "s", "∅", "skipped: a need is unmet"),
    )
}
SEVERITY = {name: -rank for rank, name in enumerate(STATES)}
SOME_UNMEASURED = "*"


class Mark(NamedTuple):
    state: str
    word: str
    share: str = ""  # in a roll-up, "2/12": how many of the measured cases the word is true of
    incomplete: bool = False  # other cases of the file were not measured

    @property
    def text(self) -> str:
        return f"{self.share} {self.word}".lstrip() + (SOME_UNMEASURED if self.incomplete else "")


def state_of(result: Result | None) -> str:
    if result is None:
        return "not-run"
    if result.failed:
        return "new" if result.known is None else "known"
    return "no-gpu" if result.outcome == "pass" and result.used_gpu is False else result.outcome


def mark_of(result: Result | None) -> Mark:
    return _mark(state_of(result), result.outcome if result else "not-run")


def roll_up(results: Iterable[Result]) -> Mark:
    cases = list(results)
    if len(cases) <= 1:
        return mark_of(cases[0] if cases else None)
    states = Counter(map(state_of, cases))
    worst = max(states, key=SEVERITY.__getitem__)
    measured = sum(case.measured for case in cases)
    if worst in ("error", "not-run", "skip"):
        word = _mark(worst, worst).word
        if worst == "error" and states["known"]:
            word += f", {states['known']} known"
        return Mark(worst, word, "" if len(states) == 1 else str(states[worst]))
    word = {"new": "FAIL", "known": "known", "no-gpu": "no GPU", "pass": "pass"}[worst]
    failing = states["new"] + states["known"]
    return Mark(worst, word, f"{failing or states[worst]}/{measured}", measured < len(cases))


def tally(number: Counter[str], cell_errors: int = 0) -> list[tuple[str, str]]:
    """Each state that occurs and its count in words, worst first."""
    phrases = [
        ("new", number["new"], count(number["new"], "new failure")),
        ("error", number["error"], count(number["error"], "error")),
        ("error", cell_errors, count(cell_errors, "cell error")),
        ("known", number["known"], count(number["known"], "known failure")),
        ("pass", number["pass"], f"{number['pass']:,} passed"),
        ("no-gpu", number["no-gpu"], f"{number['no-gpu']:,} passed without the GPU"),
        ("skip", number["skip"], f"{number['skip']:,} skipped"),
        ("not-run", number["not-run"], f"{number['not-run']:,} not run"),
    ]
    return [(state, phrase) for state, present, phrase in phrases if present]


@cache
def _mark(state: str, outcome: str) -> Mark:
    words = {"new": outcome.upper(), "error": "ERROR", "known": f"known {outcome}", "no-gpu": "pass, no GPU"}
    return Mark(state, words.get(state, outcome.replace("-", " ")))
