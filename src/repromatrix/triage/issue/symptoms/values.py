"""Wrong values. Exit 0 proves nothing here, and output that merely changed is no fix."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repromatrix.triage.compare.comparison import Likeness
from repromatrix.triage.compare.numbers import compare_numbers
from repromatrix.triage.compare.printed import NUMBER, SLOT, Line, read_output
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Symptom, Verdict, agreed
from repromatrix.triage.issue.symptoms.claims import Claims

DISTINCTIVE_VALUES = 3  # so many values, or so many digits, are not printed by chance
DISTINCTIVE_DIGITS = 4
MOST_LINES = 2000

_VALUE = re.compile(rf"{SLOT}|\b(?:True|False|None)\b|torch\.(?:b?float|u?int|complex|bool)\d*")
_WRAPPING = re.compile(r"tensor|array|torch\.Size|dtype|grad_fn|requires_grad")
_VERSION = re.compile(r"\d+\.\d+\.\d")
_NOT_FINITE = re.compile(r"(?<![\w.])nan\b", re.IGNORECASE)
_CHECKS_EQUALITY = re.compile(r"print\(.*(?:allclose|equal)\(")


@dataclass(frozen=True)
class _Values:
    """One line, as the values in it."""

    line: Line
    values: tuple[str, ...]

    @property
    def is_bare(self) -> bool:
        """Whether it has no words, and so may be quoted from the end of a line that has."""
        return not re.search(r"[A-Za-z]", _WRAPPING.sub("", _VALUE.sub("", self.line.template)))

    @property
    def is_distinctive(self) -> bool:
        digits = sum(character.isdigit() for value in self.line.numbers for character in value.strip("0."))
        return len(self.values) >= DISTINCTIVE_VALUES or digits >= DISTINCTIVE_DIGITS

    def is_in(self, printed: _Values) -> bool:
        if not self.is_bare and self.line.template != printed.line.template:
            return False
        values = printed.values[-len(self.values) :] if self.is_bare and self.is_distinctive else printed.values
        pairs = zip(self.values, values, strict=False)
        return len(values) == len(self.values) and all(compare_numbers(*pair) is not Likeness.DIFFERS for pair in pairs)


def _lines_of(texts: Iterable[str]) -> list[_Values]:
    """Return the lines that have values, or else those that have words."""
    lines = []
    for line in read_output("\n".join(texts), {}).lines[:MOST_LINES]:
        numbers = iter(line.numbers)
        values = tuple(next(numbers) if part == SLOT else part for part in _VALUE.findall(line.template))
        if not line.is_warning and not _VERSION.search(line.text):
            lines.append(_Values(line, values))
    return [line for line in lines if line.values or not line.is_bare]


def _claimed(texts: Iterable[str]) -> list[_Values]:
    lines = _lines_of(texts)
    return [line for line in lines if line.values] or lines


def _all_among(claimed: Sequence[_Values], printed: Sequence[_Values]) -> bool:
    """Each printed line answers for one claimed line only."""
    unused = list(printed)
    for claim in claimed:
        match = next((line for line in unused if claim.is_in(line)), None)
        if match is None:
            return False
        unused.remove(match)
    return bool(claimed)


def _not_among(claimed: Sequence[_Values], others: Sequence[_Values]) -> list[_Values]:
    return [claim for claim in claimed if not any(claim.is_in(other) or other.is_in(claim) for other in others)]


class Prints(Symptom):
    kind = "output"
    description = "a wrong output"

    def __init__(self, claims: Claims, code: str) -> None:
        self._is_pasted = bool(claims.pasted)
        self._actual = _claimed(claims.pasted or claims.actual)
        self._expected = _claimed(claims.expected)
        failed_checks = [each for each in self._actual if each.values == ("False",)]
        if failed_checks and _CHECKS_EQUALITY.search(code) and not self._expected:  # the rest may be random
            self._actual = [each for each in self._actual if each.values in (("False",), ("True",))]
            self._expected = _claimed(each.line.text.replace("False", "True") for each in self._actual)
        self._wrong = _not_among(self._actual, self._expected) or (self._actual if self._expects_more() else [])
        self._right = _not_among(self._expected, self._actual) or (self._expected if self._expects_more() else [])
        self._mentioned = [each for each in _not_among(_claimed(claims.mentioned), self._actual) if each.is_distinctive]
        self.quote = "; ".join(each.line.text for each in self._wrong[:2])

    @property
    def has_claims(self) -> bool:
        return bool(self._wrong or self._right)

    def _expects_more(self) -> bool:
        """Whether a line is expected more often than it came, as in "True, True" against "True, False"."""
        return bool(self._expected) and not _all_among(self._expected, self._actual)

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return agreed([self._judge(_lines_of([output])) for output in seen.outputs])

    def _judge(self, printed: Sequence[_Values]) -> Finding:
        shows_actual = _all_among(self._actual, printed)
        shows_expected = _all_among(self._expected, printed)
        in_its_place = [
            line for line in printed if any(line.line.template == each.line.template for each in self._wrong)
        ]
        quote = "; ".join(line.line.text for line in (in_its_place or printed[-1:])[:2])
        is_one_value = sum(bool(line.values) for line in printed) == 1
        # Among several lines, a lone "0" or "True" may be about anything.
        is_sure = is_one_value or bool(self._actual and self._expected)

        if shows_actual and self._wrong and (self._is_pasted or not shows_expected):
            if self._is_pasted or is_sure or any(each.is_distinctive for each in self._wrong):
                return Finding(Verdict.REPRODUCES, "it prints what was reported", self.quote)
        elif not shows_actual and not _any_among(_not_among(self._wrong, self._expected), printed):
            if shows_expected and self._right and (is_sure or any(each.is_distinctive for each in self._right)):
                return Finding(Verdict.DOES_NOT_REPRODUCE, "it prints what is expected", quote)
            if not self._expected and len(self._wrong) == 1 and _any_among(self._mentioned, in_its_place):
                return Finding(Verdict.DOES_NOT_REPRODUCE, "it prints the right value, as the prose gives it", quote)
            if in_its_place and self._is_still_wrong(printed):
                return Finding(
                    Verdict.REPRODUCES, "it prints another value than was reported, but not the expected one", quote
                )
        if not printed:
            return Finding(Verdict.UNCLEAR, "it prints nothing; a print or an assertion is needed")
        if shows_actual:
            return Finding(
                Verdict.UNCLEAR, "the reported value may be any of several lines; an assertion is needed", quote
            )
        return Finding(
            Verdict.UNCLEAR, "it prints something else; an assertion, or the expected output, is needed", quote
        )

    def _is_still_wrong(self, printed: Sequence[_Values]) -> bool:
        """Whether every other line is as reported, which rules out other inputs, and whole numbers are still wrong."""
        context = [each for each in self._actual if each not in self._wrong]
        are_whole = all(number.lstrip("-").isdecimal() for each in self._right for number in each.line.numbers)
        is_settled = any(each.is_distinctive for each in context) and _all_among(context, printed)
        return bool(self._right) and are_whole and is_settled and not _any_among(self._right, printed)


def _any_among(claimed: Sequence[_Values], printed: Sequence[_Values]) -> bool:
    return any(claim.is_in(line) for claim in claimed for line in printed)


def mentions_nan(text: str) -> bool:
    return bool(re.search(r"\bnans?\b", text, re.IGNORECASE))


class PrintsNan(Symptom):
    """The other numbers do not matter, and are often random."""

    kind = "output"
    description = "NaN in its output"

    def __init__(self, *, was_pasted: bool) -> None:
        self._was_pasted = was_pasted

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return agreed([self._judge(output) for output in seen.outputs])

    def _judge(self, output: str) -> Finding:
        lines = [line for line in read_output(output, {}).lines if not line.is_warning]
        with_nan = [line for line in lines if any(map(_NOT_FINITE.search, line.numbers))]
        if with_nan and (self._was_pasted or with_nan[-1] is [line for line in lines if line.numbers][-1]):
            return Finding(Verdict.REPRODUCES, "it prints NaN", with_nan[-1].text)
        if with_nan:
            return Finding(Verdict.UNCLEAR, "it prints NaN, but perhaps not where it is meant", with_nan[-1].text)
        floats = [line for line in lines if any("." in number for number in NUMBER.findall(line.text))]
        floats = [line for line in floats if not _VERSION.search(line.text)]
        if floats and "..." not in output:
            return Finding(Verdict.DOES_NOT_REPRODUCE, "it prints numbers, and no NaN", floats[-1].text)
        return Finding(Verdict.UNCLEAR, "it does not print all its numbers; `assert not x.isnan().any()` is needed")


class FailsItsCheck(Symptom):
    """The program asserts what should hold."""

    kind = "output"
    description = "its own assertion fails"

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        if seen.failed_a_precondition:
            return None
        if seen.trouble and seen.trouble.failed and seen.trouble.message.startswith(("AssertionError", "assert ")):
            return Finding(Verdict.REPRODUCES, "its assertion fails", seen.trouble.message)
        return None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        if any(map(self.shown_by_trouble, everywhere)):
            return Finding(Verdict.DOES_NOT_REPRODUCE, "its assertion holds")
        return Finding(Verdict.UNCLEAR, "its assertions hold everywhere, so they may not test for the fault")
