"""Lends pytest to an interpreter or an image that has none."""

from __future__ import annotations

import contextlib
import importlib.metadata
import shutil
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from repromatrix.envs.cache import key_of
from repromatrix.envs.uv import Uv
from repromatrix.util.versions import minor_of

LENT = ("pytest", "pytest-xdist")


def lend_pytest(uv: Uv, python_version: str) -> contextlib.AbstractContextManager[Path]:
    """Our own copy where it suits that Python, which needs no network; otherwise one from the index."""
    minor = minor_of(python_version)
    ours = _our_packages(minor)

    def build(draft: Path) -> None:
        if not ours:
            uv.run("get pytest", "pip", "install", "--target", draft, "--python-version", minor, *LENT)
        for package in ours:
            for file in package.files or ():
                if ".." not in file.parts and Path(file.locate()).is_file():
                    (draft / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file.locate(), draft / file)

    return uv.cache.use(key_of(f"pytest-py{minor}", sorted((one.name, one.version) for one in ours)), build)


def _our_packages(minor: str) -> list[importlib.metadata.Distribution]:
    """pytest, xdist and all they need on that Python; nothing unless every one is here and suits it."""
    marker_values = {"python_version": minor, "python_full_version": f"{minor}.0", "extra": ""}
    found: dict[str, importlib.metadata.Distribution] = {}
    names = list(LENT)
    for name in names:
        try:
            package = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            return []
        supported = SpecifierSet(",".join(package.metadata.get_all("Requires-Python") or ()))
        if not package.files or f"{minor}.99" not in supported:
            return []
        found[package.name] = package
        needed = (Requirement(line) for line in package.requires or ())
        names += [
            one.name
            for one in needed
            if one.name not in names and (not one.marker or one.marker.evaluate(marker_values))
        ]
    return list(found.values())
