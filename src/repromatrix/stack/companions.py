"""What is known of torch's companions, such as torchvision. companions.yaml describes each key."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple, TypedDict

import yaml

from repromatrix.util.versions import parts


class Companion(NamedTuple):
    """A package, as it relates to one torch. It is part of cache keys, as a list."""

    releases: str | None  # a specifier for those that suit the torch; None if none does
    needs_build: bool


class _Entry(TypedDict, total=False):
    releases: dict[str, str | None]
    needs_build: bool


@cache
def _entries() -> dict[str, _Entry]:
    file = Path(__file__).with_name("companions.yaml")
    entries: dict[str, _Entry] = yaml.safe_load(file.read_text(encoding="utf-8"))
    return entries


def companions_of(torch: str) -> dict[str, Companion]:
    companions = {}
    for name, entry in _entries().items():
        releases: str | None = ""  # any, for a torch that is older than the first row
        for since, row in entry.get("releases", {}).items():
            if parts(torch) >= parts(since):
                releases = row
        companions[name] = Companion(releases, entry.get("needs_build", False))
    return companions
