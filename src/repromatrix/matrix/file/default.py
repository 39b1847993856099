"""The matrix file that is read when none is named."""

from __future__ import annotations

from pathlib import Path

DEFAULT_MATRIX = Path("matrix.yaml")


def existing_matrix(named: Path | None) -> Path | None:
    """Return the file that was named, or else the default one if it exists."""
    if named is None and DEFAULT_MATRIX.is_file():
        return DEFAULT_MATRIX
    return named
