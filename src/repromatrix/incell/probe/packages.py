"""The installed packages. importlib.metadata parses every README, which is too slow for each warm cell."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..system import loader
from .files import FileIdentity, file_identity, read_text

_SHIPS_GPU_LIBRARIES = ("nvidia-", "rocm-")
_NAME_SEPARATORS = re.compile(r"[-_.]+")


class Package(NamedTuple):
    version: str
    metadata: str  # its .dist-info or .egg-info


def installed() -> dict[str, Package]:
    """Return the packages by canonical name. As for an import, the first on sys.path wins."""
    packages: dict[str, Package] = {}
    for metadata in _metadata_on_path():
        header = _header(metadata)
        if _is_complete(header):
            name = _NAME_SEPARATORS.sub("-", header["Name"]).lower()
            packages.setdefault(name, Package(header["Version"], metadata))
    return packages


def _metadata_on_path() -> Iterator[str]:
    for folder in sys.path:
        try:
            names = sorted(os.listdir(folder or os.curdir))
        except OSError:
            continue
        for name in names:
            if name.endswith((".dist-info", ".egg-info")) or name == "EGG-INFO":
                yield os.path.join(folder, name)


def _header(metadata: str) -> dict[str, str]:
    candidates = [
        os.path.join(metadata, "METADATA"),
        os.path.join(metadata, "PKG-INFO"),
        metadata,  # an .egg-info may be a plain file
    ]
    for path in candidates:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                return _parse_header(file)
        except OSError:
            continue
    return {}


def _parse_header(lines: Iterable[str]) -> dict[str, str]:
    """Read only as far as the name and the version."""
    header: dict[str, str] = {}
    for line in lines:
        key, _, value = line.partition(":")
        header.setdefault(key, value.strip())
        if line == "\n" or _is_complete(header):
            break
    return header


def _is_complete(header: dict[str, str]) -> bool:
    return "Name" in header and "Version" in header


def providers(packages: dict[str, Package], in_use: dict[str, str]) -> dict[str, list[str]]:
    """Return, for each library, the GPU library packages that installed the file in use. There may be none."""
    owners: dict[FileIdentity | None, set[str]] = {}
    for name, package in packages.items():
        if not name.startswith(_SHIPS_GPU_LIBRARIES):
            continue
        for identity in _libraries_of(package):
            owners.setdefault(identity, set()).add(name)

    by_library = {}
    for library, path in in_use.items():
        names = owners.get(file_identity(path), set())
        by_library[library] = sorted(names)
    return by_library


def bundled_with_torch(packages: dict[str, Package], in_use: dict[str, str]) -> set[str]:
    """Return the libraries in use that are as torch's own wheel installed them."""
    if "torch" not in packages:
        return set()
    bundled = set(_libraries_of(packages["torch"]))
    return {library for library, path in in_use.items() if file_identity(path) in bundled}


def _libraries_of(package: Package) -> Iterator[FileIdentity | None]:
    """Yield the shared libraries that are still as the package installed them."""
    site_folder = os.path.dirname(package.metadata)
    record = read_text(os.path.join(package.metadata, "RECORD"))
    for line in record.splitlines():  # path,hash,size
        if loader.SUFFIX not in line:
            continue
        relative_path, _, _ = line.partition(",")
        _, _, size = line.rpartition(",")
        path = os.path.join(site_folder, relative_path)
        if not os.path.exists(path):
            continue
        was_written_over = size and size != str(os.path.getsize(path))
        if not was_written_over:
            yield file_identity(path)
