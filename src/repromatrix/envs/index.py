"""Reads which releases a package index offers."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from repromatrix.incell.observed import MACOS, THIS_SYSTEM, WINDOWS

log = logging.getLogger(__name__)

_PLATFORM_WORDS = {WINDOWS: "win_", MACOS: "macosx_"}
_ABIS_FOR_ANY_PYTHON = ("none", "abi3")
_ABI_OF_ONE_PYTHON = re.compile(r"cp3(?P<minor>[0-9]+)m?")  # cp37m and cp313, but not the free-threaded cp313t


class IndexUnreachable(Exception):
    """Its message says why, and holds no credentials."""


class IndexSilent(IndexUnreachable):
    """It let the whole timeout pass."""


class Wheel(NamedTuple):
    version: Version
    python: str | None  # the minor version that it needs; None if any will do
    is_pure: bool  # it holds nothing compiled


def read_wheels(index: str, package: str, machine: str) -> list[Wheel]:
    """Return the package's wheels for this system and that machine."""
    from repromatrix.envs.download import read_page  # it imports requests, which a warm run does not need

    url = f"{index.rstrip('/')}/{canonicalize_name(package)}/"
    log.debug("reading %s", without_credentials(url))
    links = _LinkParser()
    links.feed(read_page(url))

    wheels = []
    for file_name in links.file_names:
        try:
            _name, version, _build, tags = parse_wheel_filename(file_name)
        except InvalidWheelFilename:
            continue
        is_pure = any(tag.platform == "any" for tag in tags)
        for abi in {tag.abi for tag in tags if _suits_machine(tag, machine)}:
            if abi in _ABIS_FOR_ANY_PYTHON:
                wheels.append(Wheel(version, None, is_pure))
            elif python := _ABI_OF_ONE_PYTHON.fullmatch(abi):
                wheels.append(Wheel(version, f"3.{python['minor']}", is_pure))
    log.debug("it has %d wheels of %s for this machine", len(wheels), package)
    return wheels


def versions_of(wheels: Iterable[Wheel], python: str | None) -> list[Version]:
    """Return the versions, oldest first. Given a minor of Python, only those that it can install."""
    return sorted({wheel.version for wheel in wheels if python is None or wheel.python in (python, None)})


def wheel_versions(index: str, package: str, python: str | None, machine: str) -> list[Version]:
    return versions_of(read_wheels(index, package, machine), python)


def without_credentials(url: str) -> str:
    """Return a URL for the log. All before its last @ is dropped, because a password may hold any character."""
    _, _, rest = url.rpartition("@")
    return rest


class _LinkParser(HTMLParser):
    """Collects the names of the files on a project's page, except those that were yanked."""

    def __init__(self) -> None:
        super().__init__()
        self.file_names: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag != "a" or "data-yanked" in attributes:
            return
        path = urlsplit(attributes.get("href") or "").path
        _, _, file_name = path.rpartition("/")
        self.file_names.append(unquote(file_name))


def _suits_machine(tag: Tag, machine: str) -> bool:
    if tag.platform == "any":
        return True
    endings = (machine.lower(), "universal2")
    return _PLATFORM_WORDS.get(THIS_SYSTEM, THIS_SYSTEM) in tag.platform and tag.platform.endswith(endings)
