"""What a library's own files say that a matrix needs: the versions it admits, and how it is tested."""

from __future__ import annotations

import ast
import configparser
import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repromatrix.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYPROJECT = "pyproject.toml"
_TEST_NAMES = ("test", "tests", "testing")  # of a folder, an extra, a dependency group or a requirements file
_DEVELOPMENT_NAMES = ("dev",)  # these hold more than tests need, so they are the last resort
_REQUIREMENTS_FILES = ("requirements-{}.txt", "requirements/{}.txt", "{}-requirements.txt", "{}/requirements.txt")

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Library:
    pythons: SpecifierSet
    torch: list[Requirement]  # several, if markers choose among them
    tests: list[str]
    install: list[str]  # the library itself, and what its tests require

    def admits(self, torch: str, python: str) -> bool:
        """Whether it can be installed with these versions on Linux. `python` is a minor version, at a late patch."""
        if not admits_python(self.pythons, python):
            return False
        full_version = f"{python}.99"
        markers = {"python_version": python, "python_full_version": full_version, "sys_platform": "linux", "extra": ""}
        applying = [need for need in self.torch if need.marker is None or need.marker.evaluate(markers)]
        return all(torch in need.specifier for need in applying)


def admits_python(pythons: SpecifierSet, minor: str) -> bool:
    """Whether it admits that minor's first patch or a late one."""
    return minor in pythons or f"{minor}.99" in pythons


def is_library(folder: Path) -> bool:
    return (folder / PYPROJECT).is_file() or (folder / "setup.py").is_file()


def read_library(folder: Path) -> Library:
    if not is_library(folder):
        raise InputError(f"--library needs a {PYPROJECT} or a setup.py, and {folder.resolve()} has neither.")
    file = folder / PYPROJECT
    try:
        pyproject = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
        project = pyproject.get("project", {})
        pythons = project.get("requires-python") or _setuptools_option(folder, "python_requires")
        dependencies = [Requirement(text) for text in project.get("dependencies", [])]
        dependencies = dependencies or _requirements_in(_setuptools_option(folder, "install_requires"))
        return Library(
            pythons=SpecifierSet(pythons),
            torch=[need for need in dependencies if canonicalize_name(need.name) == "torch"],
            tests=_test_paths(pyproject, folder),
            install=_test_installs(pyproject, folder),
        )
    except (OSError, ValueError) as error:
        raise InputError(f"This cannot be read: {error}", file=file) from None
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"A table or a list is not as the packaging standards have it: {error}", file=file) from None


def _setuptools_option(folder: Path, name: str) -> str:
    """Return an option that setup.py or setup.cfg spells out, with a line for each item, or else nothing."""
    return _in_setup_py(folder / "setup.py", name) or _in_setup_cfg(folder / "setup.cfg", name)


def _in_setup_py(file: Path, name: str) -> str:
    """The file is never run, so what it computes is not found."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ""
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == name:
            items = node.value.elts if isinstance(node.value, ast.List | ast.Tuple) else [node.value]
            return "\n".join(str(item.value) for item in items if isinstance(item, ast.Constant))
    return ""


def _in_setup_cfg(file: Path, name: str) -> str:
    settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    try:
        settings.read(file, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        return ""
    return settings.get("options", name, fallback="")


def _requirements_in(lines: str) -> list[Requirement]:
    requirements = []
    for line in lines.splitlines():
        with contextlib.suppress(InvalidRequirement):  # a blank line, or "file: requirements.txt"
            requirements.append(Requirement(line))
    return requirements


def _test_paths(pyproject: Table, folder: Path) -> list[str]:
    """Return pytest's `testpaths`, or else a usual folder, or else the whole project for pytest to search."""
    settings = pyproject.get("tool", {}).get("pytest", {})
    patterns = settings.get("ini_options", settings).get("testpaths", [])
    if isinstance(patterns, str):
        patterns = patterns.split()

    paths = []
    for pattern in patterns:
        matches = [folder] if Path(pattern) == Path() else sorted(folder.glob(pattern))
        paths += [match.relative_to(folder).as_posix() for match in matches]
    return paths or [name for name in _TEST_NAMES if (folder / name).is_dir()] or ["."]


def _test_installs(pyproject: Table, folder: Path) -> list[str]:
    extras = pyproject.get("project", {}).get("optional-dependencies", {})
    groups: Table = {canonicalize_name(name): group for name, group in pyproject.get("dependency-groups", {}).items()}
    for name in (*_TEST_NAMES, *_DEVELOPMENT_NAMES):
        if name in extras:
            return [f".[{name}]"]
        if name in groups:
            return [".", *dict.fromkeys(_group_requirements(groups, name))]
        for pattern in _REQUIREMENTS_FILES:
            if (folder / pattern.format(name)).is_file():
                return [".", f"-r {pattern.format(name)}"]
    return ["."]


def _group_requirements(groups: Table, name: str) -> Iterator[str]:
    for item in groups[canonicalize_name(name)]:
        if isinstance(item, str):
            yield item
        else:
            yield from _group_requirements(groups, item["include-group"])
