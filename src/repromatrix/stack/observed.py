"""The observed stack: checked against what the cell declared, made flat for conditions, and digested."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

from repromatrix.incell.observed import LINUX, ObservedStack
from repromatrix.matrix.axes import axis_for, families
from repromatrix.matrix.axes.base import Check
from repromatrix.matrix.axes.packages import Package
from repromatrix.matrix.axes.system import system_of
from repromatrix.matrix.axes.torch import LATEST, Torch
from repromatrix.matrix.cell import Cell
from repromatrix.stack import builds, libraries
from repromatrix.util.versions import parts, starts_with

log = logging.getLogger(__name__)

DIGEST_LENGTH = 12

# These hold paths and serial numbers, which differ from host to host.
_NOT_DIGESTED_WHOLE = ("devices", "libraries", "library_path", "not_preloaded", "unusable", "env")
_DEVICE_LISTS = re.compile(r"\w*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|CUDA_DEVICE_ORDER")
_FILE_LISTS = ("LD_PRELOAD", "LD_AUDIT")
_FILE_SEPARATOR = re.compile(r"[:\s]+")
_PATH_IN_A_VALUE = re.compile(r"[^\s:,;=]*/[^\s:,;]*")  # "/tmp/log" in "level=2,file=/tmp/log"


def check(cell: Cell, observed: ObservedStack) -> Check:
    """Compare the observed stack with the declared one. A cell with any error must give no results."""
    total = Check(warnings=libraries.warnings(cell, observed))
    if unusable := observed.get("unusable"):  # the rest is half observed, and would only repeat this
        total.errors.append(unusable)
        return total

    hardware = {"gpus": "0"}  # a CPU cell declares no count, but must see no GPU
    for name, value in cell.declared.items():
        if axis_for(name).is_gpu_hardware:
            hardware[name] = value
        else:
            total.add(_check_axis(name, value, cell, observed))
    total.errors += libraries.swaps_that_failed(cell, observed)
    for name, value in hardware.items():
        total.add(_check_axis(name, value, cell, observed))
    return total


def _check_axis(name: str, declared: str, cell: Cell, observed: ObservedStack) -> Check:
    """Run the axis's own check, and add what needs the list of releases or the loaded libraries."""
    axis = axis_for(name)
    result = axis.check(declared, observed)
    if result.errors:
        log.debug("%s: %s is not what was declared", cell.id, name)
        return result
    if isinstance(axis, Torch) and declared == LATEST:
        result = _check_latest(axis, cell, observed)
    elif isinstance(axis, Package) and libraries.is_unseen(axis.member, observed):
        result = axis.unconfirmed()
    if result.unconfirmed:
        log.debug("%s: %s could not be confirmed", cell.id, name)
    return result


def _check_latest(axis: Torch, cell: Cell, observed: ObservedStack) -> Check:
    actual = observed.get("torch") or ""
    newest = _newest_release_for(cell, observed.get("python") or "")
    log.debug("%s: the latest torch that fits is %s, and the cell has %s", cell.id, newest, actual)
    is_behind = newest is not None and parts(actual) < parts(newest)
    if builds.installs_torch(cell):
        if is_behind:
            return Check(warnings=[f"the index's latest torch is {actual}, though {newest} has been released"])
        return Check()
    if is_behind:
        return axis.mismatch(LATEST, f"{actual}, and {newest} has been released")
    return axis.unconfirmed()  # no index was asked whether there is a newer one


def _newest_release_for(cell: Cell, python: str) -> str | None:
    """Return the newest release of torch that has this Python and the cell's build."""
    for release in reversed(builds.releases()):
        minors = builds.pythons_for(release) or ()
        has_python = any(starts_with(python, minor) for minor in minors)
        if has_python and builds.has_build_for(cell, release):
            return release
    return None


def fields(observed: ObservedStack) -> dict[str, str]:
    """Return the stack as conditions read it: flat, as text, and without what is absent."""
    flat = {name: value for name, value in observed.items() if not isinstance(value, dict | list)}
    flat["os"] = system_of(observed)
    flat["torch_archs"] = " ".join(observed.get("torch_archs") or ()) or None
    for family in (*families(), "fingerprints"):
        members = observed.get(family)
        if isinstance(members, Mapping):
            flat.update({f"{family}.{name}": value for name, value in members.items()})

    texts = {}
    for name, value in flat.items():
        if isinstance(value, bool):
            texts[name] = str(value).lower()
        elif value is not None:
            texts[name] = str(value)
    return texts


def digest(observed: ObservedStack) -> str:
    """Return a key that is equal for the same stack on any host.

    Paths are left out. What a path changed shows in the versions and the fingerprints.
    """
    stack = {name: value for name, value in observed.items() if name not in _NOT_DIGESTED_WHOLE and value is not None}
    if not stack.get("fingerprints"):  # equal to a stored stack that lacks the field
        stack.pop("fingerprints", None)
    if stack.get("os") == LINUX:  # likewise
        del stack["os"]
    devices = observed.get("devices") or []
    stack["devices"] = sorted(f"{device.get('name')} {device.get('arch')}" for device in devices)
    stack["env"] = _variables_without_paths(observed.get("env") or {})
    text = json.dumps(stack, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def _variables_without_paths(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {}
    for name, value in variables.items():
        if name in _FILE_LISTS:
            if file_names := _file_names(value):
                kept[name] = file_names
        elif not _belongs_to_the_host(name, value):
            kept[name] = _PATH_IN_A_VALUE.sub("", value)
    return kept


def _file_names(paths: str) -> str:
    file_names = []
    for path in _FILE_SEPARATOR.split(paths):
        if path:
            _, _, file_name = path.rpartition("/")
            file_names.append(file_name)
    return " ".join(file_names)


def _belongs_to_the_host(name: str, value: str) -> bool:
    is_a_path = name.endswith("PATH") or value.startswith("~") or bool(PureWindowsPath(value).root)
    return is_a_path or bool(_DEVICE_LISTS.fullmatch(name))
