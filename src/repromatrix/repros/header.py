"""What a repro's comments declare: its needs and its inline dependencies."""

from __future__ import annotations

import re
import sys

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NEEDS = re.compile(r"^[ \t]*#\s*repromatrix\s*:\s*needs\b:?(.*)$", re.MULTILINE | re.IGNORECASE)
_NEEDED_PACKAGES = re.compile(r"\bpackages\s*=\s*(\[[^]]*\]|[^,]+)")  # packages=[a, b], as the pytest marker has it
_PACKAGE_NAME = re.compile(r"[\w.-]+")
_INLINE_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$", re.MULTILINE)  # PEP 723


def needs_of(source: str) -> list[str]:
    """Return the condition of each `# repromatrix: needs ...` line."""
    needs = []
    for line in _NEEDS.findall(source):
        condition = line.partition(" #")[0]
        needs.append(_NEEDED_PACKAGES.sub(_as_terms, condition).strip())
    return needs


def _as_terms(packages: re.Match[str]) -> str:
    return ",".join(f"packages.{name}" for name in _PACKAGE_NAME.findall(packages[1]))


def dependencies_of(source: str) -> list[str]:
    """Return the dependencies in a script's inline metadata. Raise ValueError if that is not valid."""
    block = _INLINE_METADATA.search(source)
    if block is None:
        return []
    lines = [line.removeprefix("#").removeprefix(" ") for line in block[1].split("\n")]
    dependencies = tomllib.loads("\n".join(lines)).get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(entry, str) for entry in dependencies):
        raise ValueError("`dependencies` must be a list of strings")
    return dependencies
