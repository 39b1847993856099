"""Time and memory. The reporter's figures are another machine's, so only proportions count."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence

from repromatrix.incell.wire import By
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Symptom, Verdict, agreed
from repromatrix.triage.issue.symptoms.claims import Claims

CLEARLY_MORE = 1.5
ABOUT_EQUAL = 1.2
LEAST_GAP = {By.TIME: 0.01, By.MEMORY: 16 * 2**20}

_NUMBER = r"(?<![\w.])(\d{1,12}\.?\d{0,20}(?:e-?\d{1,2})?)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1}
_BYTES = {"KB": 2**10, "KiB": 2**10, "MB": 2**20, "MiB": 2**20, "GB": 2**30, "GiB": 2**30}
_LONE_DECIMAL = re.compile(r"(?<![\w.])(\d{1,12}\.\d{1,20}(?:e-?\d{1,2})?)\s*$")


def _amounts(lines: Sequence[str], units: dict[str, float] | dict[str, int]) -> list[float]:
    """Return the first amount of each line that has one. A decimal at a line's end needs no unit."""
    with_unit = re.compile(rf"{_NUMBER} ?({'|'.join(units)})\b")
    amounts = []
    for line in lines:
        if match := with_unit.search(line):
            amounts.append(float(match[1]) * units[match[2]])
        elif match := _LONE_DECIMAL.search(line):
            amounts.append(float(match[1]))
    return amounts


class SlowerThanItsControl(Symptom):
    """The program times two ways of doing one thing."""

    kind = "time"
    rounds = 3

    def __init__(self, reported: Sequence[float]) -> None:
        self._count = len(reported)
        self._slow = reported.index(max(reported))
        self._fast = reported.index(min(reported))
        self._ratio = max(reported) / min(reported)
        self.description = f"one of its timings is {self._ratio:.3g} times another"

    @classmethod
    def of(cls, claims: Claims, code: str) -> SlowerThanItsControl | None:
        times = _amounts(claims.pasted, _SECONDS)
        if claims.expected or len(times) < 2 or min(times) <= 0 or max(times) / min(times) < CLEARLY_MORE:
            return None
        return cls(times) if "time" in code or "benchmark" in code else None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return agreed([self._judge(_amounts(output.split("\n"), _SECONDS)) for output in seen.outputs])

    def _judge(self, times: Sequence[float]) -> Finding:
        if len(times) < self._count or not times[self._fast]:
            return Finding(Verdict.UNCLEAR, "it does not print the timings that were pasted")
        ratio = times[self._slow] / times[self._fast]
        reason = f"the slow way takes {ratio:.3g} times the other's time"
        if ratio >= max(CLEARLY_MORE, math.sqrt(self._ratio)):
            return Finding(Verdict.REPRODUCES, reason)
        return Finding(Verdict.DOES_NOT_REPRODUCE if ratio <= ABOUT_EQUAL else Verdict.UNCLEAR, reason)


class PrintsMoreMemory(Symptom):
    """The program prints its own use, and the report has a good figure and a bad one."""

    kind = "memory"
    rounds = 3

    def __init__(self, good: float, bad: float) -> None:
        self._good = good
        self._bad = bad
        self.description = f"it uses {bad / good:.3g} times the memory that it did"

    @classmethod
    def of(cls, claims: Claims) -> PrintsMoreMemory | None:
        good, bad = (max(_amounts(lines, _BYTES), default=0) for lines in (claims.expected, claims.pasted))
        return cls(good, bad) if good and bad >= CLEARLY_MORE * good else None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return agreed([self._judge(output.strip()) for output in seen.outputs])

    def _judge(self, output: str) -> Finding:
        used = max(_amounts(output.split("\n"), _BYTES), default=0)
        quote = output.rpartition("\n")[2]
        if used >= math.sqrt(self._good * self._bad):
            return Finding(Verdict.REPRODUCES, "that is nearer the bad figure", quote)
        if self._good / 2 <= used <= self._good * ABOUT_EQUAL:
            return Finding(Verdict.DOES_NOT_REPRODUCE, "that is about the good figure", quote)
        return Finding(Verdict.UNCLEAR, "that is like neither of the reported figures", quote)


class WorseThanElsewhere(Symptom):
    """Only another cell can say what is normal. The reporter's own must be clearly worse than the best."""

    rounds = 5

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        measured = [other for other in everywhere if self._samples_of(other)]
        if seen not in measured:
            return Finding(Verdict.UNCLEAR, "it could not be measured")
        best = min(measured, key=lambda other: statistics.median(self._samples_of(other)))
        ratio = statistics.median(self._samples_of(seen)) / statistics.median(self._samples_of(best))
        reason = f"it takes {ratio:.3g} times the {self.kind} that it takes on the best of these stacks"
        if not any(other.is_reporters and self._is_clearly_worse(other, best) for other in measured):
            return Finding(Verdict.UNCLEAR, f"{reason}; a release that is clearly better than the reporter's is needed")
        if self._is_clearly_worse(seen, best):
            return Finding(Verdict.REPRODUCES, reason)
        return Finding(Verdict.DOES_NOT_REPRODUCE if ratio <= ABOUT_EQUAL else Verdict.UNCLEAR, reason)

    def _is_clearly_worse(self, seen: Seen, best: Seen) -> bool:
        least, most = min(self._samples_of(seen)), max(self._samples_of(best))
        return least >= CLEARLY_MORE * most and least - most >= LEAST_GAP[self.by]

    def _samples_of(self, seen: Seen) -> list[float]:
        works = [sample.work for sample in seen.samples if sample.work and len(seen.results) == 1]
        if self.by is By.TIME:
            return [work["seconds"] for work in works]
        return [max(work["gpu_bytes"] or work["host_bytes"], 2**20) for work in works]


class Slow(WorseThanElsewhere):
    kind = "time"
    by = By.TIME
    description = "it is slow"


class Large(WorseThanElsewhere):
    kind = "memory"
    by = By.MEMORY
    description = "it uses too much memory"
