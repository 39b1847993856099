"""What an environment holds, read from its files."""

from __future__ import annotations

from pathlib import Path

from packaging.utils import canonicalize_name


def site_folder(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def installed_in(environment: Path) -> dict[str, str]:
    """Versions by canonical name."""
    stems = (info.stem.partition("-") for info in environment.glob("lib/python*/site-packages/*.dist-info"))
    return {canonicalize_name(name): version for name, _, version in stems}
