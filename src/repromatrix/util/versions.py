"""Versions, which are always text: a bare 2.10 is never 2.1."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

MOVING = ("latest", "nightly")  # in order, and both above every number

_NUMBERS = re.compile(r"\s*[vV]?(?P<numbers>[0-9]{1,18}(?:\.[0-9]{1,18})*)")  # "v2.5.1" in "v2.5.1+cu124"
_PRE_RELEASE = re.compile(r"\.?(a|b|rc|dev)[0-9]")  # "rc1", ".dev20241201"


class _Rank(IntEnum):
    OTHER_TEXT = 0
    NUMBERED = 1
    LATEST = 2
    NIGHTLY = 3


_MOVING_RANKS = dict(zip(MOVING, (_Rank.LATEST, _Rank.NIGHTLY), strict=True))


class SortKey(NamedTuple):
    rank: int
    numbers: tuple[int, ...]
    is_final: bool
    text: str


@lru_cache(maxsize=4096)  # a large matrix compares a few versions many times
def parts(text: str) -> tuple[int, ...]:
    """Return the leading numbers: (2, 5, 1) for "2.5.1+cu124", and () when there are none."""
    match = _NUMBERS.match(text)
    if not match:
        return ()
    return tuple(int(part) for part in match["numbers"].split("."))


def suffix(text: str) -> str:
    """Return what follows the numbers, less a build tag: "rc1" for "2.6.0rc1+cu124"."""
    match = _NUMBERS.match(text)
    if not match:
        return ""
    after_numbers = text[match.end() :]
    without_build = after_numbers.partition("+")[0]
    return without_build.strip().lower()


def minor_of(version: str) -> str:
    """Return "2.5" for "2.5.1"."""
    return ".".join(version.split(".")[:2])


@lru_cache(maxsize=4096)
def sort_key(text: str) -> SortKey:
    """Return a key by which other text < numbers < latest < nightly, and a pre-release comes before its release."""
    numbers = parts(text)
    rank = _Rank.NUMBERED if numbers else _MOVING_RANKS.get(text, _Rank.OTHER_TEXT)
    is_final = not _PRE_RELEASE.match(suffix(text))
    return SortKey(rank, numbers, is_final, text)


def starts_with(observed: str, declared: str) -> bool:
    """Whether a declared version is met: 2.5.1 starts with 2.5, and 2.10 does not start with 2.1."""
    wanted = parts(declared)
    if not wanted:
        return observed == declared
    wanted_suffix = suffix(declared)
    if not wanted_suffix:
        return parts(observed)[: len(wanted)] == wanted
    # The dots keep rc10 from starting with rc1.
    has_suffix = f"{suffix(observed)}.".startswith(f"{wanted_suffix}.")
    return parts(observed) == wanted and has_suffix


def agree(first: str, second: str) -> bool:
    """Whether two versions are the same as far as both go, as 12.8 and 12.8.1 are."""
    return starts_with(first, second) or starts_with(second, first)
