"""What several axes share in reading a value, and in writing it into an id."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from repromatrix.errors import InputError, did_you_mean

CPU = "cpu"
MAX_VALUE = 4096  # characters
LONGEST_SLUG = 24

# Pieces of patterns.
NUMBER = r"[0-9]{1,9}"
DOTTED = rf"{NUMBER}(?:\.{NUMBER})*"  # 535.104.05
QUALIFIER = r"(?:[._-]?(?:a|b|rc|dev|post)[0-9]+)*"  # rc1, .dev20240101
LOCAL_LABEL = r"(?:\+[a-z0-9._-]+)?"  # +cu124

PLAIN_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)*")

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_BEFORE_THE_NUMBER = re.compile(r"[-_ ]?=*\s*v?(?=[0-9])")  # "-", "==" or "v"
_WILDCARD = re.compile(r"(?<=[0-9])\.[*x]$")  # 2.5.* or 2.5.x
_MINOR = re.compile(r"v?(?P<major>[0-9])\.(?P<minor>[0-9]{1,2})")
_UNSAFE_IN_AN_ID = re.compile(r"[^A-Za-z0-9.]+")

# Common mistakes.
_DECIMAL_COMMA = re.compile(r"[0-9]+(,[0-9]+)+")  # 2,5
_DASHED_RANGE = re.compile(r"(?P<first>[0-9]\.[0-9]+) ?- ?(?P<last>[0-9]\.[0-9]+)")  # 2.3-2.6
_SEPARATOR = re.compile(r"[,;\s]+")
_LIKELY_VALUE = re.compile(r"[a-z]*[0-9][\w.+]*|latest|nightly|cpu")
_STARTS_A_BOUND = tuple("<>~^!")


def check_text(text: str) -> None:
    """Refuse text that no value or setting can hold."""
    if len(text) > MAX_VALUE:
        raise InputError(f"A value has {len(text):,} characters, and the limit is {MAX_VALUE:,}.")
    if "${{" in text:
        raise InputError(f"{text!r} is a GitHub Actions expression, which only GitHub can read. Write its value.")
    if _CONTROL_CHARACTER.search(text):
        raise InputError(f"{text!r} holds a line break or a control character. Write it on one line, without them.")


def bare_version(text: str, *prefixes: str) -> str:
    """Return the text in lower case, without a prefix, `==` or `v` before its number, or `.*` after it."""
    version = text.lower()
    for prefix in (*prefixes, ""):
        lead = _BEFORE_THE_NUMBER.match(version, len(prefix))
        if lead and version.startswith(prefix):
            version = version[lead.end() :]
            break
    return _WILDCARD.sub("", version)


def bad_value(
    axis: str,
    text: str,
    forms: str,
    *,
    words: tuple[str, ...] = (),
    is_count: bool = False,
    has_ranges: bool = False,
) -> InputError:
    """Return the error for a value that is none of `forms`. `words` are the values that are not numbers."""
    dashed_range = _DASHED_RANGE.fullmatch(text)
    pieces = _SEPARATOR.split(text)
    if _DECIMAL_COMMA.fullmatch(text) and not is_count:
        advice = f" Did you mean '{text.replace(',', '.')}'?"
    elif len(pieces) > 1 and all(map(_LIKELY_VALUE.fullmatch, pieces)):
        advice = f" For several values, write a list: [{', '.join(pieces)}]."
    elif dashed_range and has_ranges:
        advice = f" Did you mean '{dashed_range['first']}..{dashed_range['last']}'?"
    elif text.startswith(_STARTS_A_BOUND):
        advice = f" A cell has one value, not a bound. Write {forms}."
    else:
        advice = did_you_mean(text.lower(), words) or f" Write {forms}."
    return InputError(f"{text!r} is not a value for {axis}.{advice}")


class _Minor(NamedTuple):
    major: int
    minor: int


def minors_in(axis: str, text: str, *, example: str, last_minors: Mapping[int, int]) -> list[str]:
    """Return each minor version of a range such as `2.3..2.6`. Any other value stands for itself.

    `last_minors` has the last minor version of each major version that is finished.
    """
    if ".." not in text:
        return [text]
    first_text, _, last_text = text.lower().partition("..")
    start = _MINOR.fullmatch(first_text.strip())
    end = _MINOR.fullmatch(last_text.strip())
    if not start or not end:
        raise InputError(f"{axis} {text!r} is not a range of minor versions, such as {example}. List patches singly.")
    first = _Minor(int(start["major"]), int(start["minor"]))
    last = _Minor(int(end["major"]), int(end["minor"]))
    if first > last:
        raise InputError(f"{axis} {text!r} runs backwards. Did you mean '{end.group()}..{start.group()}'?")
    if any(major not in last_minors for major in range(first.major, last.major)):
        raise InputError(f"{axis} {text!r} crosses a major version whose last minor is unknown. Write two ranges.")

    minors = []
    for major in range(first.major, last.major + 1):
        lowest = first.minor if major == first.major else 0
        highest = last.minor if major == last.major else last_minors[major]
        minors += [f"{major}.{minor}" for minor in range(lowest, highest + 1)]
    return minors


def slug(text: str) -> str:
    """Return a short form of the text that is safe in an id."""
    return _UNSAFE_IN_AN_ID.sub("_", text).strip("._")[:LONGEST_SLUG]


def is_plain_version(text: str) -> bool:
    """Whether it is only numbers and dots."""
    return bool(PLAIN_VERSION.fullmatch(text))
