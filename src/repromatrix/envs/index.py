"""Reads which releases a package index offers."""

from __future__ import annotations

import logging
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

log = logging.getLogger(__name__)

_ABIS_FOR_ANY_PYTHON = ("none", "abi3")


class IndexUnreachable(Exception):
    """Its message says why, and holds no credentials."""


def wheel_versions(index: str, package: str, python: str | None, machine: str) -> list[Version]:
    """Return, oldest first, the versions with a Linux wheel for that machine and, if given, that Python minor."""
    from repromatrix.envs.download import read_page  # it imports requests, which a warm run does not need

    url = f"{index.rstrip('/')}/{canonicalize_name(package)}/"
    log.debug("reading %s", without_credentials(url))
    links = _LinkParser()
    links.feed(read_page(url))

    versions = set()
    for file_name in links.file_names:
        try:
            _name, version, _build, tags = parse_wheel_filename(file_name)
        except InvalidWheelFilename:
            continue
        if any(_suits_machine(tag, machine) and _suits_python(tag, python) for tag in tags):
            versions.add(version)
    log.debug("it has %d suitable versions of %s", len(versions), package)
    return sorted(versions)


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
    return "linux" in tag.platform and tag.platform.endswith(machine)


def _suits_python(tag: Tag, python: str | None) -> bool:
    if python is None or tag.abi in _ABIS_FOR_ANY_PYTHON:
        return True
    abi = "cp" + python.replace(".", "")
    return tag.abi.rstrip("m") == abi  # up to Python 3.7 it is cp37m
