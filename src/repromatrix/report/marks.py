"""What one place in the table says, for one result or for a file's cases rolled up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from repromatrix.incell.wire import Outcome, TextEnum
from repromatrix.results.records import Result
from repromatrix.util.text import count

SOME_UNMEASURED = "*"


class State(TextEnum):
    """What a result means to a reader. Worst first: a roll-up takes the first that any of its cases has.

    The values are also classes in the site's style sheet and script.
    """

    NEW = "new"
    ERROR = "error"
    KNOWN = "known"
    NOT_RUN = "not-run"
    NO_GPU = "no-gpu"
    PASS = "pass"
    SKIP = "skip"


class Legend(NamedTuple):
    letter: str  # for where the terminal has room for only one character
    symbol: str
    meaning: str


LEGEND = {
    State.NEW: Legend("F", "✗", "a failure that is not known"),
    State.ERROR: Legend("E", "!", "could not be judged"),
    State.KNOWN: Legend("k", "△", "fails, as a known issue says"),
    State.NOT_RUN: Legend("-", "·", "not run"),
    State.NO_GPU: Legend("c", "◌", "passed without opening the GPU, so no evidence about it"),
    State.PASS: Legend("+", "✓", "passed"),
    State.SKIP: Legend("s", "∅", "skipped: a need is unmet"),
}
SEVERITY = {state: -rank for rank, state in enumerate(State)}  # the higher, the worse

_STATE_OF_OUTCOME = {
    Outcome.PASS: State.PASS,
    Outcome.ERROR: State.ERROR,
    Outcome.NOT_RUN: State.NOT_RUN,
    Outcome.SKIP: State.SKIP,
}
_UNMEASURED_WORDS = {State.ERROR: "ERROR", State.NOT_RUN: "not run", State.SKIP: "skip"}
_ROLLED_UP_WORDS = {State.NEW: "FAIL", State.KNOWN: "known", State.NO_GPU: "no GPU", State.PASS: "pass"}


class Mark(NamedTuple):
    """A tuple rather than a dataclass, because a large site hashes hundreds of thousands of them."""

    state: State
    word: str
    cases: int = 0  # in a roll-up, how many cases the word is true of
    measured: int = 0  # in a roll-up, how many cases that is out of
    incomplete: bool = False  # other cases of the file were not measured

    @property
    def share(self) -> str:
        """Return "2/12", "2", or nothing for a mark that counts no cases."""
        if self.measured:
            return f"{self.cases}/{self.measured}"
        return str(self.cases) if self.cases else ""

    @property
    def text(self) -> str:
        text = f"{self.share} {self.word}".lstrip()
        return text + SOME_UNMEASURED if self.incomplete else text


class Total(NamedTuple):
    """How often a state occurs, in words."""

    state: State
    phrase: str


NOT_RUN = Mark(State.NOT_RUN, _UNMEASURED_WORDS[State.NOT_RUN])


def state_of(result: Result) -> State:
    if result.failed:
        return State.NEW if result.known is None else State.KNOWN
    if result.used_gpu is False and result.outcome == Outcome.PASS:
        return State.NO_GPU
    return _STATE_OF_OUTCOME[result.outcome]


def severity_of(result: Result) -> int:
    return SEVERITY[state_of(result)]


def mark_of(result: Result | None) -> Mark:
    if result is None:
        return NOT_RUN
    return _single_mark(state_of(result), result.outcome)


@cache  # a large run asks for the same few marks hundreds of thousands of times
def _single_mark(state: State, outcome: Outcome) -> Mark:
    words = {
        State.NEW: outcome.upper(),
        State.KNOWN: f"known {outcome}",
        State.NO_GPU: "pass, no GPU",
        State.PASS: "pass",
        **_UNMEASURED_WORDS,
    }
    return Mark(state, words[state])


def roll_up(cases: Sequence[Result]) -> Mark:
    """Return one mark for all of a file's cases on one stack."""
    if not cases:
        return NOT_RUN
    if len(cases) == 1:
        return mark_of(cases[0])

    states = Counter(map(state_of, cases))
    worst = max(states, key=lambda state: SEVERITY[state])
    if worst in _UNMEASURED_WORDS:
        return _roll_up_unmeasured(worst, states)

    failures = states[State.NEW] + states[State.KNOWN]
    measured = sum(case.measured for case in cases)
    return Mark(
        worst,
        _ROLLED_UP_WORDS[worst],
        cases=failures or states[worst],
        measured=measured,
        incomplete=measured < len(cases),
    )


def _roll_up_unmeasured(worst: State, states: Counter[State]) -> Mark:
    word = _UNMEASURED_WORDS[worst]
    if len(states) == 1:
        return Mark(worst, word)
    if states[State.KNOWN]:  # an error ranks above a known failure, but must not hide it
        word += f", {states[State.KNOWN]} known"
    return Mark(worst, word, cases=states[worst])


def tally(states: Counter[State], cell_errors: int = 0) -> list[Total]:
    """Return a total for each state that occurs, worst first."""
    failures = [
        (State.NEW, states[State.NEW], "new failure"),
        (State.ERROR, states[State.ERROR], "error"),
        (State.ERROR, cell_errors, "cell error"),
        (State.KNOWN, states[State.KNOWN], "known failure"),
    ]
    the_rest = {
        State.PASS: "passed",
        State.NO_GPU: "passed without the GPU",
        State.SKIP: "skipped",
        State.NOT_RUN: "not run",
    }
    totals = []
    for state, number, noun in failures:
        if number:
            totals.append(Total(state, count(number, noun)))
    for state, words in the_rest.items():
        if states[state]:
            totals.append(Total(state, f"{states[state]:,} {words}"))
    return totals
