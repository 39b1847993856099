"""Which modules an installed distribution provides, and from which files."""

from __future__ import annotations

import importlib.util
import json
import os
from collections.abc import Iterable
from importlib.machinery import all_suffixes

from ..probe.files import read_text
from ..probe.packages import installed

# What distributions ship at the top level by mistake. A project's own module of such a name is no copy of theirs.
_STRAYS = frozenset(
    {
        *("test", "tests", "testing", "conftest", "benchmark", "benchmarks"),
        *("doc", "docs", "example", "examples", "samples", "demo", "demos"),
        *("setup", "noxfile", "build", "src", "bin", "scripts", "tools", "util", "utils"),
    }
)
_DECLARES_NAMESPACE = ("extend_path(", "declare_namespace(")
_NAMESPACE_INIT_BYTES = 2048  # a longer __init__.py has code of its own
_DEEPEST_NAMESPACE = 3


def modules_of(distributions: list[str]) -> dict[str, str]:
    """Return the file of each outermost module or regular package of the distributions that are installed."""
    if not distributions:
        return {}
    packages = installed()
    files = {}
    for name in distributions:
        if name not in packages:
            continue
        metadata = packages[name].metadata
        own_name = name.replace("-", "_")
        provided = _recorded_modules(metadata) or _found_modules(metadata, own_name)
        for module, file in provided.items():
            top_level = module.partition(".")[0]
            if top_level == own_name or top_level not in _STRAYS:
                files[module] = file
    return files


def _recorded_modules(metadata: str) -> dict[str, str]:
    if _is_editable(metadata):  # its RECORD lists only what redirects the import
        return {}
    return _outermost_modules(os.path.dirname(metadata), _recorded_paths(metadata))


def _recorded_paths(metadata: str) -> list[str]:
    record = read_text(os.path.join(metadata, "RECORD"))
    return [line.partition(",")[0] for line in record.splitlines()]


def _is_editable(metadata: str) -> bool:
    try:
        origin = json.loads(read_text(os.path.join(metadata, "direct_url.json")))
        return bool(origin["dir_info"]["editable"])
    except (ValueError, KeyError, TypeError):
        return False


def _outermost_modules(folder: str, relative_paths: Iterable[str]) -> dict[str, str]:
    """Return the modules among the files that no regular package holds."""
    suffixes = all_suffixes()
    files: dict[str, str] = {}
    for path in sorted(relative_paths, key=_depth_then_preference):
        *parents, name = path.split("/")
        stem, dot, suffix = name.partition(".")
        parts = parents if stem == "__init__" else [*parents, stem]
        if not parts or dot + suffix not in suffixes or not all(map(str.isidentifier, parts)):
            continue
        is_inside_another = any(".".join(parts[:end]) in files for end in range(1, len(parts) + 1))
        file = os.path.join(folder, path)
        if not is_inside_another and not _declares_namespace(file):
            files[".".join(parts)] = file
    return files


def _depth_then_preference(path: str) -> tuple[int, bool, bool, bool]:
    """Order files as an import tries them: a package, an extension module, a source file, and then bytecode."""
    is_package = "/__init__." in path
    return path.count("/") - is_package, not is_package, not path.endswith(".so"), path.endswith(".pyc")


def _declares_namespace(file: str) -> bool:
    """Whether it is an __init__.py that each distribution of an old-style namespace package has a copy of."""
    if not file.endswith("/__init__.py"):
        return False
    text = read_text(file)
    return len(text) < _NAMESPACE_INIT_BYTES and any(call in text for call in _DECLARES_NAMESPACE)


def _found_modules(metadata: str, own_name: str) -> dict[str, str]:
    """Ask the import system, for an editable install or one without a RECORD."""
    names = read_text(os.path.join(metadata, "top_level.txt")).split()
    if names:
        return _find(names)
    return _find([own_name]) or _find(_packages_on_added_paths(metadata))


def _packages_on_added_paths(metadata: str) -> list[str]:
    """Return the regular packages in the folders that the distribution's .pth files name."""
    site_folder = os.path.dirname(metadata)
    names = []
    for path in _recorded_paths(metadata):
        if not path.endswith(".pth"):
            continue
        for line in read_text(os.path.join(site_folder, path)).splitlines():
            folder = os.path.join(site_folder, line)
            if line and os.path.isdir(folder):
                names += [name for name in os.listdir(folder) if _is_regular_package(os.path.join(folder, name))]
    return names


def _is_regular_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def _find(top_level_names: list[str]) -> dict[str, str]:
    files = {}
    for name in filter(str.isidentifier, top_level_names):  # finding a dotted name would import its parent
        try:
            spec = importlib.util.find_spec(name)
        except Exception:  # an editable install's finder may raise anything
            continue
        if spec is None:
            continue
        if spec.has_location and spec.origin and not _declares_namespace(spec.origin):
            files[name] = spec.origin
            continue
        for folder in reversed(list(spec.submodule_search_locations or [])):
            files.update(_packages_in_namespace(name, folder))
    return files


def _packages_in_namespace(namespace: str, folder: str) -> dict[str, str]:
    if namespace.count(".") >= _DEEPEST_NAMESPACE or not os.path.isdir(folder):
        return {}
    files = {}
    for name in filter(str.isidentifier, os.listdir(folder)):
        inner = os.path.join(folder, name)
        if _is_regular_package(inner):
            files[f"{namespace}.{name}"] = os.path.join(inner, "__init__.py")
        else:
            files.update(_packages_in_namespace(f"{namespace}.{name}", inner))
    return files
