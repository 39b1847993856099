"""What the triage commands call an axis and its values."""

from __future__ import annotations

from repromatrix.matrix.axes import field_for


def axis_name(axis: str) -> str:
    """Return what a sentence calls an axis or an observed field: "CUDA", "numpy"."""
    return field_for(axis).label


def setting(axis: str, value: str | None) -> str:
    """Return one value of one axis, as it reads after "with"."""
    return field_for(axis).setting(value)
