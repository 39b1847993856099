"""Runs `shrink`'s candidates on the bad cell and the good one, and says whether each still shows the same thing."""

from __future__ import annotations

import ast
import time
from collections.abc import Sequence
from dataclasses import dataclass

from repromatrix.errors import InputError
from repromatrix.incell.wire import MEASURED_BY, By, Outcome
from repromatrix.results.records import Result, Run
from repromatrix.results.signature import signature
from repromatrix.run.cell.rounds import OpenCell
from repromatrix.run.measure.bench import Candidate
from repromatrix.triage.compare.comparison import Likeness
from repromatrix.triage.compare.sides import Side
from repromatrix.util.text import plain

ROUNDS = 3  # a candidate is accepted only if it holds every time, or it could drift into a flaky one
ROUNDS_TO_MEASURE = 6
SECONDS_FOR_FURTHER_ROUNDS = 10
SHORTEST_TELLING = 4  # characters of a message
LEAST_TIMEOUT = 5
TIMES_AS_SLOW = 4  # than the original, before a candidate is given up


@dataclass(frozen=True)
class Goal:
    """What a candidate must still do."""

    name: str  # of the script or the test
    failure: tuple[Outcome, str] | None  # its outcome and signature on the bad cell; None under --by
    description: str
    timeout: float | None

    def checks_in(self, text: str) -> frozenset[str]:
        """Return the `assert` or `raise` that gives the failure's message. Without its condition, any code would do."""
        if self.failure is None:
            return frozenset()
        checks = set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Assert | ast.Raise):
                literals = [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
                words = [word for word in literals if isinstance(word, str) and len(word) >= SHORTEST_TELLING]
                if any(word in self.description for word in [ast.unparse(node), *words]):
                    checks.add(ast.unparse(node))
        return frozenset(checks) if len(checks) == 1 else frozenset()


def describe(result: Result) -> str:
    return plain(f"{result.outcome}: {result.message}" if result.message else result.outcome, 200)


class Trials:
    def __init__(self, run: Run, cells: Sequence[OpenCell], by: By | None, header: str) -> None:
        self._run = run
        self._cells = cells
        self._bad, *self._good = cells
        self._by = by
        self._header = header

    def find_goal(self, text: str, rounds: int) -> Goal:
        """Return what the text does. Raise InputError if that is not steady, or is nothing to shrink."""
        candidate = self._begin(text, None)
        started = time.monotonic()
        for number in range(max(rounds, self._rounds)):
            if number >= self._rounds and time.monotonic() - started > SECONDS_FOR_FURTHER_ROUNDS:
                break
            for cell in self._cells:
                cell.run_round(candidate)
                self._require_results(cell)
        slowest = max(result.seconds for cell in self._cells for result in cell.recorder.results.values())
        timeout = max(LEAST_TIMEOUT, TIMES_AS_SLOW * slowest)
        if self._by:
            return Goal(self._differing_name(), None, f"a difference in {self._by}", timeout)
        return self._goal_of_failure(timeout)

    def holds(self, goal: Goal, text: str) -> bool:
        candidate = self._begin(text, goal.timeout)
        for _ in range(self._rounds):
            for cell in self._cells:
                cell.run_round(candidate)
                if not self._is_as_wanted(goal, cell):
                    return False
            if self._by not in (None, *MEASURED_BY) and self._may_be_judged(goal) and not self._differs(goal.name):
                return False
        return self._by is None or self._differs(goal.name)

    @property
    def _rounds(self) -> int:
        return ROUNDS_TO_MEASURE if self._by in MEASURED_BY else ROUNDS

    def _begin(self, text: str, timeout: float | None) -> Candidate:
        for cell in self._cells:
            cell.recorder.begin_anew()
        return Candidate(f"{self._header}{text}\n", timeout)

    def _require_results(self, cell: OpenCell) -> None:
        if cell.measure is None:
            record = cell.recorder.stored_record()
            raise InputError(f"{record.id} cannot run: {record.reason}")

    def _is_as_wanted(self, goal: Goal, cell: OpenCell) -> bool:
        self._require_results(cell)
        result = cell.recorder.results.get(goal.name)
        if result is None:
            return False
        if goal.failure and cell is self._bad:
            return (result.outcome, signature(result)) == goal.failure
        return result.outcome is Outcome.PASS

    def _sought_failure(self) -> Result | None:
        """Return the first failure, and one that the good cell does not share if there is any."""
        failures = [result for result in self._bad.recorder.results.values() if result.failed]
        return min(failures, key=lambda result: self._failure_on_good(result.repro) is not None, default=None)

    def _failure_on_good(self, name: str) -> str | None:
        for cell in self._good:
            results = cell.recorder.results
            result = results.get(name) or next(iter(results.values()), None)
            if result is None or result.repro != name or result.outcome is not Outcome.PASS:
                return f"it does not pass on {cell.recorder.record.id} ({describe(result) if result else 'no result'})."
        return None

    def _goal_of_failure(self, timeout: float) -> Goal:
        cell_id = self._bad.recorder.record.id
        failure = self._sought_failure()
        if failure is None:
            outcomes = "; ".join(dict.fromkeys(map(describe, self._bad.recorder.results.values())))
            raise InputError(f"it does not fail on {cell_id} ({outcomes}). For a wrong value, use --by output.")
        if failure.outcome is Outcome.FLAKY:
            passes = f"it passed {failure.passes} of {failure.runs} times"
            raise InputError(f"it is flaky on {cell_id}: {passes}. Seed it, or loop it until it always fails.")
        if on_good := self._failure_on_good(failure.repro):
            raise InputError(on_good)
        is_a_hang = failure.outcome is Outcome.TIMEOUT
        return Goal(
            failure.repro, (failure.outcome, signature(failure)), describe(failure), None if is_a_hang else timeout
        )

    def _sides(self, name: str) -> list[Side]:
        assert self._by
        recorders = [cell.recorder for cell in self._cells]
        return [Side(self._run, each.stored_record(), each.results.get(name), self._by) for each in recorders]

    def _may_be_judged(self, goal: Goal) -> bool:
        return not any(side.obstacle for side in self._sides(goal.name))

    def _differs(self, name: str) -> bool:
        bad, good = self._sides(name)
        return bad.against(good).verdict is Likeness.DIFFERS

    def _differing_name(self) -> str:
        names = list(self._bad.recorder.results)
        for name in names:
            if self._differs(name):
                return name
        bad, good = self._sides(names[0] if names else "")
        judgement = bad.against(good)
        reason = good.obstacle or judgement.detail or judgement.verdict
        raise InputError(f"no difference in {self._by} shows between the two cells ({reason}).")
