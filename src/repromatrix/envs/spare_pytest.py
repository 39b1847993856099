"""Lends pytest to an interpreter or an image that has none."""

from __future__ import annotations

import contextlib
import logging
import shutil
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from repromatrix.envs.cache import key_of
from repromatrix.envs.uv import Uv
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)

_LENT = ("pytest", "pytest-xdist")


def lend_pytest(uv: Uv, python_version: str) -> contextlib.AbstractContextManager[Path]:
    """Hold a folder, to add to sys.path, that has pytest and xdist.

    They are copies of our own where those suit that Python, which needs no network. Otherwise they come from the index.
    """
    minor = minor_of(python_version)
    own_packages = _own_packages(minor)
    log.debug("lending Python %s %s", minor, "our own pytest" if own_packages else "a pytest from the index")

    def build(draft: Path) -> None:
        if not own_packages:
            uv.run("get pytest", "pip", "install", "--target", draft, "--python-version", minor, *_LENT)
        for package in own_packages:
            _copy(package, draft)

    pins = sorted((package.name, package.version) for package in own_packages)
    return uv.cache.use(key_of(f"pytest-py{minor}", pins), build)


def _copy(package: Distribution, folder: Path) -> None:
    for file in package.files or ():
        original = Path(file.locate())
        is_outside_site_packages = ".." in file.parts
        if is_outside_site_packages or not original.is_file():
            continue
        copy = folder / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(original, copy)


def _own_packages(minor: str) -> list[Distribution]:
    """Return pytest, xdist and all that they need on that Python. Nothing, unless every one is here and suits it."""
    packages: dict[str, Distribution] = {}
    waiting = list(_LENT)
    while waiting:
        try:
            package = distribution(waiting.pop(0))
        except PackageNotFoundError:
            return []
        if package.name in packages:
            continue
        if not package.files or not _supports(package, minor):
            return []
        packages[package.name] = package
        waiting += _dependencies(package, minor)
    return list(packages.values())


def _supports(package: Distribution, minor: str) -> bool:
    specifiers = package.metadata.get_all("Requires-Python") or ()
    newest_patch = f"{minor}.99"
    return newest_patch in SpecifierSet(",".join(specifiers))


def _dependencies(package: Distribution, minor: str) -> list[str]:
    marker_values = {"python_version": minor, "python_full_version": f"{minor}.0", "extra": ""}
    names = []
    for line in package.requires or ():
        requirement = Requirement(line)
        if requirement.marker is None or requirement.marker.evaluate(marker_values):
            names.append(requirement.name)
    return names
