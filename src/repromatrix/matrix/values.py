"""The normal form of a value, given the name of its axis."""

from __future__ import annotations

from functools import lru_cache

from repromatrix.matrix.axes import axis_for


@lru_cache(maxsize=65536)  # a large matrix repeats a few values in many cells
def normal_value(axis: str, text: str | None) -> str | None:
    """Return the normal form, or None for an axis that is not set.

    `cuda` and `rocm` may give "cpu", or the other's build tag.
    """
    if text is None:
        return None
    return axis_for(axis).read(text)


def expand_range(axis: str, text: str | None) -> list[str | None]:
    """Return each minor version of a range such as `2.3..2.6`. Any other value stands for itself."""
    if text is None:
        return [None]
    return list(axis_for(axis).expand_range(text))
