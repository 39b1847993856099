"""When two failures are the same one."""

from __future__ import annotations

import re
from functools import lru_cache

from repromatrix.results.records import Result

# What differs from one machine or try to the next. A status or an error code is kept: it names the failure.
_VOLATILE = re.compile(
    r"(?P<code>\b(?:status|code|error|errno|signal)[ :=]+-?\d+\b)"
    r"|(?<![\w.])/[^\s'\":,)]+"
    r"|\b0x[0-9a-f]+\b"
    r"|(?<![\w.])-?\d+(?:\.\d+)*(?:e[-+]?\d+)?\.?",
    re.IGNORECASE,
)


def signature(result: Result) -> str:
    """Equal for results that fail alike. A flaky result is the same failure as a steady one with its message."""
    return _steady(result.message) or result.outcome


@lru_cache(maxsize=4096)
def _steady(message: str) -> str:
    return " ".join(_VOLATILE.sub(lambda found: found["code"] or "#", message[:1000]).split())
