"""Compares two numbers as they were printed."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation

from repromatrix.triage.compare.comparison import Likeness
from repromatrix.util.versions import minor_of

RELATIVE_TOLERANCE = Decimal("1.3e-6")  # torch.testing's for float32; printed text does not say its dtype
LEAST_DECIMALS_IF_ROUNDED = 2  # 0.5 beside 0.54 is Python's whole value, and not a rounded one
LEAST_DECIMALS_FOR_NOISE = 4  # what torch prints
LARGEST_ROUNDING_ERROR = Decimal("1e-6")  # as in "max diff: 1.19e-07", beside 0.0 or 2.38e-07
LARGEST_EXPONENT = 400  # beyond any float. Such a "number" is part of a hash.


def compare_numbers(one: str, other: str) -> Likeness:
    if one == other:
        return Likeness.SAME
    first, second = _finite(one), _finite(other)
    if first is None or second is None:
        are_both_nan = one.endswith("nan") and other.endswith("nan")
        return Likeness.SAME if are_both_nan or one.lstrip("+") == other.lstrip("+") else Likeness.DIFFERS
    if first == second:
        return Likeness.SAME
    if _is_whole(one) or _is_whole(other):
        return Likeness.DIFFERS

    gap = abs(first - second)
    coarser = one if _last_place(first) >= _last_place(second) else other
    step = _last_place(Decimal(coarser))
    decimals = _decimals(coarser)
    is_within_tolerance = gap <= RELATIVE_TOLERANCE * abs(first)
    if gap <= step / 2 and (decimals >= LEAST_DECIMALS_IF_ROUNDED or is_within_tolerance):
        return Likeness.SAME
    smaller, larger = sorted((abs(first), abs(second)))
    is_rounding_error = larger <= LARGEST_ROUNDING_ERROR and (not smaller or larger <= 4 * smaller)
    if is_within_tolerance or is_rounding_error or (gap <= step and decimals >= LEAST_DECIMALS_FOR_NOISE):
        return Likeness.CLOSE
    return Likeness.DIFFERS


def are_own_versions(one: str, its_stack: Mapping[str, str], other: str, other_stack: Mapping[str, str]) -> bool:
    """Whether each number is the version of one and the same part of its own stack."""
    if "." not in one or "." not in other:
        return False
    for field, version in its_stack.items():
        if one in _spellings(version) and other in _spellings(other_stack.get(field, "")):
            return True
    return False


def _spellings(version: str) -> tuple[str, ...]:
    return version, version.partition("+")[0], minor_of(version)


def _finite(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:  # a version
        return None
    return number if number.is_finite() and abs(number.adjusted()) < LARGEST_EXPONENT else None


def _is_whole(text: str) -> bool:
    return text.lstrip("+-").isdecimal()


def _last_place(number: Decimal) -> Decimal:
    return Decimal(1).scaleb(int(number.as_tuple().exponent))


def _decimals(text: str) -> int:
    mantissa = text.lower().partition("e")[0]
    return len(mantissa.partition(".")[2])
