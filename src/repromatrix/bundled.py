"""Private. The files that `init` writes: inside the wheel, or at the top of a checkout."""

from __future__ import annotations

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
OPERATORS = "operators"  # the suite that `doctor --full` adds. `init` does not write it.


def bundled_root() -> Path:
    """Return the folder that holds matrix.yaml, repro/ and the rest."""
    in_wheel = PACKAGE / "starter"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent.parent
