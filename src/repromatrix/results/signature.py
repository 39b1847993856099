"""When two failures are the same one. Everything that compares failures uses this definition."""

from __future__ import annotations

import re
from functools import lru_cache

from repromatrix.results.records import Result

_COMPARED_CHARACTERS = 1000
# What differs from one machine or try to the next.
_VOLATILE = re.compile(
    r"""
      (?P<code>\b(?:status|code|error|errno|signal)[ :=]+-?\d+\b)  # "error 803" is kept: it names the failure
    | (?<![\w.])/[^\s'":,)]+                                       # an absolute path
    | \b[a-z]:\\[^\s'":,)]+                                       # and one on Windows
    | \b0x[0-9a-f]+\b                                              # an address
    | (?<![\w.])-?\d+(?:\.\d+)*(?:e[-+]?\d+)?\.?                   # a number or version, but not the 16 of float16
    """,
    re.IGNORECASE | re.VERBOSE,
)


def signature(result: Result) -> str:
    """Return text that is equal for results that fail alike.

    A flaky result is the same failure as a steady one with its message.
    """
    return _without_volatile_parts(result.message) or result.outcome


def steady_parts(message: str) -> list[str]:
    """Return the pieces of a message that like failures share."""
    marked = _VOLATILE.sub(lambda part: part["code"] or "\0", message[:_COMPARED_CHARACTERS])
    return marked.split("\0")


@lru_cache(maxsize=4096)  # a large run repeats a few messages many times
def _without_volatile_parts(message: str) -> str:
    text = "#".join(steady_parts(message))
    return " ".join(text.split())
