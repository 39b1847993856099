"""From one value for each axis to a cell. The rules that span several axes are here."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.matrix import ids, names
from repromatrix.matrix.axes import axis_for
from repromatrix.matrix.axes.runtimes import TOOLKITS, under_its_toolkit
from repromatrix.matrix.axes.spelling import CPU
from repromatrix.matrix.axes.torch import split_build
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.values import normal_value
from repromatrix.util import versions

Values = Mapping[str, str | None]  # None: the axis is declared null


class _Build(NamedTuple):
    toolkit: str
    version: str

    def __str__(self) -> str:
        return f"{self.toolkit} {self.version}"


def make_cell(declared: Values, name: str | None = None) -> Cell:
    """Return the cell in normal forms, with its id. Keys and values may be in any spelling that a matrix accepts."""
    values = {}
    for key, text in declared.items():
        axis = names.axis_name(key)
        values[axis] = normal_value(axis, text)
    _refuse_contradictions(values)

    fields = with_implied(values)
    if fields.get("cuda") == CPU or fields.get("gpus") == "0":
        fields = {axis: value for axis, value in fields.items() if not axis_for(axis).on_gpu}
    if "torch" in fields and "cuda" in fields:
        fields["cuda"] = versions.minor_of(fields["cuda"])  # a build of torch has no third part
    ordered = {axis: fields[axis] for axis in sorted(fields, key=_position)}

    cell_id = ids.cell_id(ordered) if name is None else ids.checked_name(name)
    return Cell(cell_id, ordered, unset=_unset_variables(values), named=name is not None)


def with_implied(values: Values) -> dict[str, str]:
    """Return normal values without the nulls, and with what they imply.

    The build moves under its own toolkit, a CPU cell gets cuda "cpu", and a GPU cell gets one GPU by default.
    """
    fields = {axis: value for axis, value in values.items() if value is not None and axis not in TOOLKITS}
    tag = None
    if "torch" in fields:
        fields["torch"], tag = split_build(fields["torch"])

    builds = _builds(values)
    for build in reversed(builds):  # the first has the last word
        fields[build.toolkit] = build.version

    names_a_toolkit = any(toolkit in values for toolkit in TOOLKITS)
    if not builds and (tag == CPU or names_a_toolkit):
        fields["cuda"] = CPU
    elif "gpus" not in fields and any(axis_for(axis).on_gpu for axis in fields):
        fields["gpus"] = "1"
    return fields


@lru_cache(maxsize=4096)  # asked for each axis of each cell
def _position(axis: str) -> tuple[int, str]:
    return axis_for(axis).position, axis


def _unset_variables(values: Values) -> frozenset[str]:
    nulls = [axis for axis, value in values.items() if value is None]
    return frozenset(axis.removeprefix("env.") for axis in nulls if axis.startswith("env."))


def _builds(values: Values) -> tuple[_Build, ...]:
    return _builds_named_by(values.get("cuda"), values.get("rocm"), values.get("torch"))


@lru_cache(maxsize=4096)  # a large matrix repeats a few of these in many cells
def _builds_named_by(cuda: str | None, rocm: str | None, torch: str | None) -> tuple[_Build, ...]:
    """Return the GPU builds that `cuda`, `rocm` and torch's tag ask for. Any of them may name either toolkit."""
    _, tag = split_build(torch or "")
    asked = [("cuda", cuda), ("rocm", rocm), ("cuda", normal_value("cuda", tag))]
    builds = []
    for axis, value in asked:
        if value and value != CPU:
            builds.append(_Build(*under_its_toolkit(axis, value)))
    return tuple(builds)


def _refuse_contradictions(values: Values) -> None:
    if values.get("image") and values.get("interpreter"):
        raise InputError("A cell runs in an 'image' or in an 'interpreter', not both. Give each a block of its own.")

    builds = _builds(values)
    if not builds:
        return
    build, *further_builds = builds
    for further in further_builds:
        if further.toolkit != build.toolkit or not versions.agree(build.version, further.version):
            raise InputError(
                f"One cell cannot have both {build} and {further}. "
                "A block is the product of its axes, so give each a block of its own."
            )

    torch, tag = split_build(values.get("torch") or "")
    if tag == CPU or (tag and values.get(build.toolkit) == CPU):
        raise InputError(f"One cell cannot be both a CPU cell and {build}. Write torch {torch}, with no tag.")
    if values.get("gpus") == "0":
        raise InputError(f"A cell with {build} needs a GPU, not gpus 0. For a CPU cell write {build.toolkit}: cpu.")
