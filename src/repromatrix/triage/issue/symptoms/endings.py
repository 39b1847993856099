"""Crashes and hangs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from repromatrix.incell.wire import Outcome
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Symptom, Verdict

PATIENCE_SECONDS = 30
PATIENCE_TO_COMPILE = 180
MOST_LINES_OF_A_HANG = 10  # more output than this may be slow progress

_SIGNALS = {
    "SIGSEGV": r"seg(?:mentation)?[ -]?fault|SIGSEGV|access violation|exit ?code:? ?(?:139|-11)\b",
    "SIGFPE": r"floating point exception|SIGFPE",
    "SIGILL": r"illegal instruction(?! was)|SIGILL",
    "SIGBUS": r"bus error|SIGBUS",
    "SIGABRT": r"SIGABRT|aborted \(core|error: Aborted|terminate called|double free|corrupted size",
}
_NEGATION = re.compile(r"(?:\bno|\bnot|n't|without|nor)(?: \w+){0,2} $", re.IGNORECASE)
_LONG_LOOP = re.compile(r"while (?:True|1)\b|range\([^)]*(?:\d[\d_]{4,}|\*\*|\de\d)|sleep\(\s*\d\d")


def signals_in(text: str) -> set[str]:
    return {name for name, words in _SIGNALS.items() if _affirms(text, words)}


def says(text: str, words: str) -> bool:
    return _affirms(text, rf"\b(?:{words})\b")


def _affirms(text: str, pattern: str) -> bool:
    matches = re.finditer(pattern, text, re.IGNORECASE)
    return any(not _NEGATION.search(text[max(0, match.start() - 60) : match.start()]) for match in matches)


class Crashes(Symptom):
    kind = "crash"

    def __init__(self, signals: set[str]) -> None:
        self._signals = signals
        self.description = f"a crash ({', '.join(sorted(signals))})" if signals else "a crash"

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        messages = "\n".join(result.message for result in seen.results)
        signals = signals_in(messages) or signals_in(seen.log)  # the log tells of a child process
        if signals & self._signals or (signals and not self._signals):
            return Finding(Verdict.REPRODUCES, f"it crashes with {', '.join(sorted(signals))}")
        if signals:
            return Finding(Verdict.UNCLEAR, f"it crashes, but with {', '.join(sorted(signals))}")
        if seen.trouble and seen.trouble.outcome is Outcome.FAIL:
            # A crash is often mended by raising an error. But with no signal named, that may be what "crash" meant.
            verdict = Verdict.CANNOT_RUN if self._signals else Verdict.UNCLEAR
            return Finding(verdict, "it raises an error, and does not crash", seen.trouble.message)
        return None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return _after_a_quiet_end(seen)


class Hangs(Symptom):
    kind = "hang"
    description = "a hang"

    def __init__(self, code: str) -> None:
        self.timeout = PATIENCE_TO_COMPILE if "compile" in code else PATIENCE_SECONDS
        self._may_be_slow = bool(_LONG_LOOP.search(code))

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        hung = [result for result in seen.results if result.message.startswith("no result after")]
        if not hung:
            return None
        printed = seen.log.partition("[repromatrix: out of time")[0]
        if self._may_be_slow or printed.count("\n") > MOST_LINES_OF_A_HANG:
            return Finding(Verdict.UNCLEAR, f"{hung[0].message}, but it may only be long; a shorter loop is needed")
        return Finding(Verdict.REPRODUCES, hung[0].message)

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        if seen.results[0].threads == 1:
            return Finding(Verdict.UNCLEAR, "it ends, but had only one thread, with which many hangs do not happen")
        return _after_a_quiet_end(seen)


def _after_a_quiet_end(seen: Seen) -> Finding:
    if "Traceback (most recent call last)" in seen.log:
        return Finding(Verdict.CANNOT_RUN, "a part of it fails in another way")
    return Finding(Verdict.DOES_NOT_REPRODUCE, "it runs to its end")
