"""What an environment holds, read from its files."""

from __future__ import annotations

from pathlib import Path

from packaging.utils import canonicalize_name

_SITE_PACKAGES = "lib/python*/site-packages"


def site_folder(environment: Path) -> Path:
    return next(environment.glob(_SITE_PACKAGES))


def installed_in(environment: Path) -> dict[str, str]:
    """Return the version of each package, by its canonical name."""
    packages: dict[str, str] = {}
    for dist_info in environment.glob(f"{_SITE_PACKAGES}/*.dist-info"):
        name, _, version = dist_info.stem.partition("-")
        packages[canonicalize_name(name)] = version
    return packages
