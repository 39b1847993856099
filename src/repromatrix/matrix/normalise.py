"""From one value for each axis to a cell."""

from __future__ import annotations

from collections.abc import Mapping

from repromatrix.errors import InputError
from repromatrix.matrix import ids, names
from repromatrix.matrix.cell import GPU_AXES, Cell
from repromatrix.matrix.values import CPU, normal_value, split_build, under_its_vendor
from repromatrix.util import versions
from repromatrix.util.versions import agree

_VENDORS = ("cuda", "rocm")
_ORDER = ("torch", "python", "cuda", "rocm", "driver", "gpu", "gpus", "packages", "env")
_RANK = {axis: rank for rank, axis in enumerate((*_ORDER, "image", "interpreter", "modules"))}


def make_cell(declared: Mapping[str, str | None], name: str | None = None) -> Cell:
    """The cell in normal forms, with its id. Keys and values may be in any spelling that a matrix accepts."""
    values: dict[str, str | None] = {}
    for key, text in declared.items():
        axis = names.axis_name(key)
        values[axis] = normal_value(axis, text)
    if values.get("image") and values.get("interpreter"):
        raise InputError("A cell runs in an 'image' or in an 'interpreter', not both. Give each a block of its own.")
    _refuse_contradiction(values)
    fields = with_implied(values)
    if fields.get("cuda") == CPU or fields.get("gpus") == "0":
        fields = {axis: value for axis, value in fields.items() if axis not in GPU_AXES}
    if "torch" in fields and "cuda" in fields:
        fields["cuda"] = versions.minor_of(fields["cuda"])
    ordered = {axis: fields[axis] for axis in sorted(fields, key=lambda axis: (_RANK[axis.partition(".")[0]], axis))}
    unset = frozenset(axis[len("env.") :] for axis in values if axis.startswith("env.") and values[axis] is None)
    return Cell(
        ids.cell_id(ordered) if name is None else ids.checked_name(name), ordered, unset, named=name is not None
    )


def with_implied(values: Mapping[str, str | None]) -> dict[str, str]:
    """Normal values without the nulls: the build under its own vendor (or cuda "cpu"), and the default of one GPU."""
    fields = {axis: value for axis, value in values.items() if value is not None and axis not in _VENDORS}
    tag = None
    if "torch" in fields:
        fields["torch"], tag = split_build(fields["torch"])
    builds = _builds(values)
    fields.update(reversed(builds))
    if not builds and (tag == CPU or any(vendor in values for vendor in _VENDORS)):
        fields["cuda"] = CPU
    elif any(axis in fields for axis in GPU_AXES):
        fields.setdefault("gpus", "1")
    return fields


def _builds(values: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """The vendor and version that `cuda`, `rocm` and torch's tag each ask for. Any of them may name either vendor."""
    tag = normal_value("cuda", split_build(values.get("torch") or "")[1])
    asked = (("cuda", values.get("cuda")), ("rocm", values.get("rocm")), ("cuda", tag))
    return [under_its_vendor(axis, value) for axis, value in asked if value and value != CPU]


def _refuse_contradiction(values: Mapping[str, str | None]) -> None:
    builds = _builds(values)
    if not builds:
        return
    vendor, version = builds[0]
    for other, other_version in builds[1:]:
        if other != vendor or not agree(version, other_version):
            raise InputError(
                f"One cell cannot have both {vendor} {version} and {other} {other_version}. "
                "A block is the product of its axes, so give each a block of its own."
            )
    torch, tag = split_build(values.get("torch") or "")
    if tag == CPU or (tag and values.get(vendor) == CPU):
        raise InputError(
            f"One cell cannot be both a CPU cell and {vendor} {version}. Write torch {torch}, with no tag."
        )
    if values.get("gpus") == "0":
        raise InputError(f"A cell with {vendor} {version} needs a GPU, not gpus 0. For a CPU cell write {vendor}: cpu.")
