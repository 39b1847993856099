"""Lists the values of the bisected axis that a search may try."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.matrix.values import expand_range
from repromatrix.matrix.words import axis_name
from repromatrix.stack import builds
from repromatrix.triage.bisect.held import HeldAxes
from repromatrix.triage.bisect.question import Question
from repromatrix.util.text import listed
from repromatrix.util.versions import MOVING, minor_of, parts, sort_key, starts_with

log = logging.getLogger(__name__)

MOST_VALUES = 10_000
_OLDEST_PYTHON = "3.8"  # these two close a range that the user left open
_NEWEST_PYTHON = "3.15"
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")


class Candidates(NamedTuple):
    values: list[str]  # oldest first, or as the user listed them
    bad: str | None  # the one of them that --bad names


def values_to_search(question: Question, held_axes: HeldAxes, offered: Sequence[str]) -> Candidates:
    """Return the values in the question's range. `offered` comes from the index, or else from the matrix."""
    if question.values:
        log.debug("searching the listed values of %s, in the order given", question.axis)
        values = list(question.values)
    else:
        every_value = _every_value(question, held_axes, offered)
        values = _within_range(question, sorted(set(every_value), key=sort_key))
    if len(values) < 2:
        raise InputError(f"There is nothing to search: the range holds {listed(values) or 'no version'} only.")

    if question.bad is None or question.bad in values:
        return Candidates(values, question.bad)
    newest_match = _named_by(question.bad, values, question.axis)[-1]
    return Candidates(values, newest_match)


def _every_value(question: Question, held_axes: HeldAxes, offered: Sequence[str]) -> list[str]:
    """Return the values that the range is cut from, in any order."""
    axis = question.axis
    if question.asks_the_index:
        log.debug("searching among the %d releases of %s that the index offers", len(offered), axis)
        return _releases(question, held_axes, offered)
    if axis == "python":
        log.debug("searching the minor versions of Python")
        return _python_minors(question)

    if axis in builds.TOOLKIT_NAMES:
        values = builds.builds_of(held_axes.get("torch") or "", axis)
    else:
        values = _whole_numbers(question)
    if not values:
        log.debug("searching the values of %s that the matrix and the flags name", axis)
        values = [*offered, *_values_in_flags(question)]
    if not all(map(parts, values)):
        raise InputError(f"The values of {axis} have no order. List them in yours: --axis {axis}=A,B,C.")
    return values


def _releases(question: Question, held_axes: HeldAxes, offered: Sequence[str]) -> list[str]:
    releases = list(offered)
    holds_a_build = any(toolkit in held_axes for toolkit in builds.TOOLKIT_NAMES)
    if question.axis == "torch" and holds_a_build:
        # A release that lacks this build is missing from its index, and still lies between its neighbours.
        releases += builds.releases()
    if "nightly" in _values_in_flags(question):
        releases.append("nightly")
    return releases


def _python_minors(question: Question) -> list[str]:
    oldest = minor_of(question.first or _OLDEST_PYTHON)
    newest = minor_of(question.last or _NEWEST_PYTHON)
    return [minor for minor in expand_range("python", f"{oldest}..{newest}") if minor]


def _whole_numbers(question: Question) -> list[str]:
    """Return every number from one end to the other, or nothing unless both ends are whole numbers."""
    first = question.first or ""
    last = question.last or ""
    if not _WHOLE_NUMBER.fullmatch(first) or not _WHOLE_NUMBER.fullmatch(last):
        return []
    if int(last) - int(first) > MOST_VALUES:
        raise InputError(f"That range has over {MOST_VALUES:,} values. List some: --axis {question.axis}=A,B,C.")
    return [str(number) for number in range(int(first), int(last) + 1)]


def _values_in_flags(question: Question) -> list[str]:
    return [value for value in (question.first, question.last, question.bad) if value]


def _within_range(question: Question, values: list[str]) -> list[str]:
    start = 0
    stop = len(values)
    if question.first:
        oldest = _named_by(question.first, values, question.axis)[0]
        start = values.index(oldest)
    if question.last:
        newest = _named_by(question.last, values, question.axis)[-1]
        stop = values.index(newest) + 1
    return values[start:stop]


def _named_by(wanted: str, values: Sequence[str], axis: str) -> list[str]:
    """Return the values that a version in a flag stands for: `2.3` is each of its patches."""
    if wanted == "latest":
        numbered = [value for value in values if value not in MOVING]
        matches = numbered[-1:]
    else:
        prefix = minor_of(wanted) if axis == "python" else wanted
        matches = [value for value in values if starts_with(value, prefix) or f"{value}.0" == prefix]
    if not matches:
        advice = _suggest_nearest(wanted, values)
        raise InputError(f"There is no {axis_name(axis)} {wanted} among the versions to search. {advice}")
    return matches


def _suggest_nearest(wanted: str, values: Sequence[str]) -> str:
    older = [value for value in values if sort_key(value) < sort_key(wanted)]
    newer = values[len(older) :]
    nearest = [*older[-1:], *newer[:1]]
    if not nearest:
        return "The index offers none at all: check the name."
    return f"The nearest: {listed(nearest)}."
