"""What a project says of itself: in its wheel, and about how that is built."""

from __future__ import annotations

import email
import re
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from repromatrix.errors import CellError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

REQUIRES_TORCH = re.compile(r"torch(?![\w.-])")  # "torch>=2", but not "torchvision"
_IMPORTS_TORCH = re.compile(rb"^\s*(import|from) torch\b", re.MULTILINE)
_METADATA_FILE = re.compile(r"[^/]+\.dist-info/METADATA")


class Metadata(NamedTuple):
    """It is part of a cache key, as a list."""

    name: str
    dependencies: list[str]
    pythons: str


def read_metadata(wheel: Path) -> Metadata:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for file in archive.namelist():
                if _METADATA_FILE.fullmatch(file):
                    headers = email.message_from_bytes(archive.read(file))
                    dependencies = headers.get_all("Requires-Dist", [])
                    return Metadata(headers["Name"], dependencies, headers.get("Requires-Python", ""))
    except zipfile.BadZipFile as error:
        raise CellError(f"{wheel.name} is not a wheel") from error
    raise CellError(f"{wheel.name} is not a wheel")


def is_compiled_against_torch(project_folder: Path) -> bool:
    if any(REQUIRES_TORCH.match(requirement) for requirement in build_requirements(project_folder)):
        return True
    setup = project_folder / "setup.py"
    return setup.is_file() and bool(_IMPORTS_TORCH.search(setup.read_bytes()))


def build_requirements(project_folder: Path) -> list[str]:
    try:
        pyproject = tomllib.loads((project_folder / "pyproject.toml").read_text("utf-8"))
        return list(pyproject["build-system"]["requires"])
    except (OSError, ValueError, KeyError):
        return ["setuptools", "wheel"]
