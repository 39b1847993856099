"""The installed packages. importlib.metadata parses every README, which is too slow for each warm cell."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Iterator, NamedTuple

from .native import file_identity, read_text

_SHIPS_GPU_LIBRARIES = ("nvidia-", "rocm-")


class Package(NamedTuple):
    version: str
    metadata: str  # its .dist-info or .egg-info


def installed() -> dict[str, Package]:
    """By canonical name. As for an import, the first on the path wins."""
    packages: dict[str, Package] = {}
    for metadata in _metadata_on_path():
        header = _header(metadata)
        if "Name" in header and "Version" in header:
            name = re.sub(r"[-_.]+", "-", header["Name"]).lower()
            packages.setdefault(name, Package(header["Version"], metadata))
    return packages


def providers(packages: dict[str, Package], in_use: dict[str, str]) -> dict[str, list[str]]:
    """For each library, the GPU library packages that installed the file in use. None, if it is from elsewhere."""
    owners: dict[tuple[int, int] | None, list[str]] = {}
    for name, package in packages.items():
        if name.startswith(_SHIPS_GPU_LIBRARIES):
            for file in _libraries_of(package):
                owners.setdefault(file, []).append(name)
    return {library: sorted(set(owners.get(file_identity(path), ()))) for library, path in in_use.items()}


def bundled_with_torch(packages: dict[str, Package], in_use: dict[str, str]) -> set[str]:
    """The libraries in use that are as torch's own wheel installed them."""
    files = set(_libraries_of(packages["torch"])) if "torch" in packages else set()
    return {library for library, path in in_use.items() if file_identity(path) in files}


def _libraries_of(package: Package) -> Iterator[tuple[int, int] | None]:
    for line in read_text(os.path.join(package.metadata, "RECORD")).splitlines():
        if ".so" in line:
            path = os.path.join(os.path.dirname(package.metadata), line.partition(",")[0])
            size = line.rpartition(",")[2]
            # A file of another size was written over the package's own.
            if os.path.exists(path) and size in ("", str(os.path.getsize(path))):
                yield file_identity(path)


def _metadata_on_path() -> Iterator[str]:
    for folder in sys.path:
        try:
            names = sorted(os.listdir(folder or "."))
        except OSError:
            continue
        for name in names:
            if name.endswith((".dist-info", ".egg-info")) or name == "EGG-INFO":
                yield os.path.join(folder, name)


def _header(metadata: str) -> dict[str, str]:
    header: dict[str, str] = {}
    for path in (os.path.join(metadata, "METADATA"), os.path.join(metadata, "PKG-INFO"), metadata):
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            for line in file:
                key, _, value = line.partition(":")
                header.setdefault(key, value.strip())
                if line == "\n" or ("Name" in header and "Version" in header):
                    break
            break
    return header
