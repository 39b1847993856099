"""What an environment holds, read from its files, and what requirements ask of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repromatrix.util.system import layout

_DIST_INFOS = f"{layout.SITE_PACKAGES}/*.dist-info"


def python_in(environment: Path) -> Path:
    return environment / layout.PYTHON_IN_ENVIRONMENT


def site_folder(environment: Path) -> Path:
    return next(environment.glob(layout.SITE_PACKAGES))


def installed_in(environment: Path) -> dict[str, str]:
    """Return the version of each package, by its canonical name."""
    return _versions(environment.glob(_DIST_INFOS))


def installed_from_an_index(environment: Path) -> dict[str, str]:
    """Return the same, without the packages that came from a URL or a path."""
    dist_infos = environment.glob(_DIST_INFOS)
    return _versions(dist_info for dist_info in dist_infos if not (dist_info / "direct_url.json").exists())


def _versions(dist_infos: Iterable[Path]) -> dict[str, str]:
    packages: dict[str, str] = {}
    for dist_info in dist_infos:
        name, _, version = dist_info.stem.partition("-")
        packages[canonicalize_name(name)] = version
    return packages


def requirements_for(python: str, texts: Iterable[str], extras: Sequence[str] = ()) -> list[Requirement]:
    """Return those that name a package, and whose markers hold for that minor of Python and those extras."""
    environments = []
    for extra in ("", *extras):
        environments.append({"python_version": python, "python_full_version": f"{python}.0", "extra": extra})
    requirements = []
    for text in texts:
        try:
            requirement = Requirement(text)
            applies = requirement.marker is None or any(map(requirement.marker.evaluate, environments))
        except (ValueError, KeyError):  # uv knows more forms, such as a bare URL, and reports the bad ones
            continue
        if applies:
            requirements.append(requirement)
    return requirements
