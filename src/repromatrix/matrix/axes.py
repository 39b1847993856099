"""From one value for each axis to a cell."""

from __future__ import annotations

import re
from collections.abc import Mapping

from repromatrix.errors import CellUnavailable, InputError
from repromatrix.matrix import ids, names, versions
from repromatrix.matrix.cells import GPU_AXES, Cell
from repromatrix.matrix.values import CPU, normal_value, split_build

_VENDORS = ("cuda", "rocm")
_ORDER = ("torch", "python", "cuda", "rocm", "driver", "gpu", "gpus", "packages", "env")
_RANK = {axis: rank for rank, axis in enumerate((*_ORDER, "image", "interpreter", "modules"))}
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def make_cell(declared: Mapping[str, str | None], name: str | None = None) -> Cell:
    """The cell in normal forms, with its id. Keys and values may be in any spelling that a matrix accepts."""
    values: dict[str, str | None] = {}
    for key, text in declared.items():
        axis = names.axis_name(key)
        values[axis] = normal_value(axis, text)
    if "packages.torch" in values:
        raise InputError("torch is an axis of its own. Move it out of 'packages'.")
    if values.get("image") and values.get("interpreter"):
        raise InputError("A cell runs in an 'image' or in an 'interpreter', not both. Give each a block of its own.")
    builds = _builds(values)
    fields = with_implied(values)
    _refuse_contradiction(builds, fields)
    if not builds.keys() - {CPU} and (builds or fields.get("gpus") == "0" or any(v in values for v in _VENDORS)):
        fields = {axis: value for axis, value in fields.items() if axis not in GPU_AXES}
    elif any(fields.get(vendor) == CPU for vendor in _VENDORS):
        fields = {axis: value for axis, value in fields.items() if not (axis in _VENDORS and value == CPU)}
    if "torch" in fields and "cuda" in fields:
        fields["cuda"] = ".".join(fields["cuda"].split(".")[:2])
    ordered = {axis: fields[axis] for axis in sorted(fields, key=lambda axis: (_RANK[axis.partition(".")[0]], axis))}
    return Cell(ids.cell_id(ordered) if name is None else ids.checked_name(name), ordered)


def with_implied(values: Mapping[str, str | None]) -> dict[str, str]:
    """Normal values without the nulls, each build under its own vendor, and the one GPU that is the default."""
    fields = {axis: value for axis, value in values.items() if value is not None and axis not in _VENDORS}
    if "torch" in fields:
        fields["torch"] = split_build(fields["torch"])[0]
    builds = _builds(values)
    fields.update({vendor: found[0] for vendor, found in builds.items() if vendor != CPU})
    if builds.keys() == {CPU}:
        fields["cuda"] = CPU
    elif any(axis in fields for axis in GPU_AXES):
        fields.setdefault("gpus", "1")
    return fields


def _builds(values: Mapping[str, str | None]) -> dict[str, list[str]]:
    """What `cuda`, `rocm` and torch's tag ask for, by vendor (or "cpu"). Any of them may name either vendor."""
    builds: dict[str, list[str]] = {}
    tag = split_build(values.get("torch") or "")[1]
    for axis, value in (
        ("cuda", values.get("cuda")),
        ("rocm", values.get("rocm")),
        ("cuda", normal_value("cuda", tag)),
    ):
        if value == CPU:
            builds.setdefault(CPU, []).append(axis if value == values.get(axis) else "torch")
        elif value is not None:
            vendor, version = (value[:4], value[4:]) if value.startswith(_VENDORS) else (axis, value)
            builds.setdefault(vendor, []).append(version)
    if tag == CPU and "torch" not in builds[CPU]:
        builds[CPU].append("torch")
    return builds


def _refuse_contradiction(builds: Mapping[str, list[str]], fields: Mapping[str, str]) -> None:
    asked = [(vendor, version) for vendor in _VENDORS for version in builds.get(vendor, ())]
    if not asked:
        return
    vendor, version = asked[0]
    for other, other_version in asked[1:]:
        if other != vendor or not agree(version, other_version):
            raise InputError(
                f"One cell cannot have both {vendor} {version} and {other} {other_version}. "
                "A block is the product of its axes, so give each a block of its own."
            )
    if {"torch", vendor} & set(builds.get(CPU, ())):
        raise InputError(f"One cell cannot be both a CPU build and {vendor} {version}. Drop the '+' tag from torch.")
    if fields["gpus"] == "0":
        raise InputError(f"A cell with {vendor} {version} needs a GPU, not gpus 0. For a CPU cell write {vendor}: cpu.")


def agree(one: str, other: str) -> bool:
    """Whether two versions are the same as far as both go, as 12.8 and 12.8.1 are."""
    return versions.starts_with(one, other) or versions.starts_with(other, one)


def expand_variables(text: str, environ: Mapping[str, str]) -> str:
    """Replaces each `${VAR}`. A bare `$VAR` stays as it is."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in environ:
            raise CellUnavailable(f"needs the variable {found[1]}, which is not set")
        return environ[found[1]]

    return _VARIABLE.sub(value, text)
