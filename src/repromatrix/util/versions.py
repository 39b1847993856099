"""Versions, which are always text: a bare 2.10 is never 2.1."""

from __future__ import annotations

import re
from functools import lru_cache

MOVING = ("latest", "nightly")  # in order, and both above every number

_NUMBERS = re.compile(r"\s*[vV]?([0-9]{1,18}(?:\.[0-9]{1,18})*)")


@lru_cache(maxsize=4096)
def parts(text: str) -> tuple[int, ...]:
    """The leading numbers: (2, 5, 1) for "2.5.1+cu124", and () when there are none."""
    found = _NUMBERS.match(text)
    return tuple(int(part) for part in found[1].split(".")) if found else ()


def suffix(text: str) -> str:
    """What follows the numbers, less a build tag: "rc1" for "2.6.0rc1+cu124"."""
    found = _NUMBERS.match(text)
    return text[found.end() :].partition("+")[0].strip().lower() if found else ""


def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def sort_key(text: str) -> tuple[int, tuple[int, ...], bool, str]:
    """Other text < numbers < latest < nightly. A pre-release comes before its release."""
    if text in MOVING:
        return 2 + MOVING.index(text), (), True, text
    is_final = not re.match(r"\.?(a|b|rc|dev)[0-9]", suffix(text))
    return 1 if parts(text) else 0, parts(text), is_final, text


def starts_with(observed: str, declared: str) -> bool:
    """Whether a declared version is met: 2.5.1 starts with 2.5, and 2.10 does not start with 2.1."""
    wanted = parts(declared)
    if not wanted:
        return observed == declared
    if suffix(declared):
        return parts(observed) == wanted and f"{suffix(observed)}.".startswith(f"{suffix(declared)}.")
    return parts(observed)[: len(wanted)] == wanted


def agree(one: str, other: str) -> bool:
    """Whether two versions are the same as far as both go, as 12.8 and 12.8.1 are."""
    return starts_with(one, other) or starts_with(other, one)
