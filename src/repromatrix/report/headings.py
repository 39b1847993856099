"""What a stack is called. Headings come from what was observed; only a cell that did not run shows its declaration."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from repromatrix.matrix.axes import all_fields, axis_for
from repromatrix.matrix.axes.base import Axis
from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.matrix.axes.spelling import CPU
from repromatrix.matrix.axes.system import are_all_linux, system_in_words
from repromatrix.results.records import CellRecord
from repromatrix.util.text import shorten
from repromatrix.util.versions import minor_of

UNCONFIRMED = "?"
ON_THE_CPU = "CPU"
LONGEST_VALUE = 32

Axes = dict[str, str]  # one cell's heading: the value in each row, or "" where the row does not apply

_ROWS_THAT_NEED_NO_LABEL = ("runtime", "GPU", "name", "OS")


def observed_axes(cells: Sequence[CellRecord]) -> list[Axes]:
    """Return a heading for each cell. All have the same rows, and enough of them that no two are equal."""
    extra_axes = _axes_with_a_row(cells)
    is_all_linux = are_all_linux(cell.observed for cell in cells)
    names_the_system = not is_all_linux or any("os" in cell.declared for cell in cells)
    headings = []
    for cell in cells:
        heading = {"name": "", **_usual_rows(cell), "OS": system_in_words(cell.observed) if names_the_system else ""}
        for axis in extra_axes:
            heading[axis.heading] = _extra_row(cell, axis)
        headings.append(heading)

    _tell_twins_apart(headings, "build", [_build(cell) for cell in cells])
    for field in all_fields():
        if field.tells_headings_apart:
            _tell_twins_apart(headings, field.name, [_observed_text(cell, field.name) for cell in cells])
    # Names are filled in only here, so that they do not hide what was observed to differ.
    for heading, cell in zip(headings, cells, strict=True):
        heading["name"] = cell.id if cell.named else ""
    _tell_twins_apart(headings, "cell", [cell.id for cell in cells])
    _tell_twins_apart(headings, "stack", [cell.stack or "" for cell in cells])
    return _without_empty_rows(headings)


def in_words(axes: Mapping[str, str]) -> str:
    """Return a heading as text, such as "torch 2.5.1, CUDA 12.4, driver 535.104.05, A100, 2 GPUs"."""
    return ", ".join(_phrase(label, value) for label, value in axes.items() if value)


def declared_in_words(cell: CellRecord) -> str:
    return ", ".join(f"{axis_for(name).heading} {value}" for name, value in cell.declared.items())


def _phrase(label: str, value: str) -> str:
    if label in _ROWS_THAT_NEED_NO_LABEL:
        return value
    if label == "build":
        return f"{value} build"
    if label == "GPUs":
        return "1 GPU" if value == "1" else f"{value} GPUs"
    return f"{label} {value}"


def _axes_with_a_row(cells: Sequence[CellRecord]) -> list[Axis]:
    declared: set[str] = set()
    for cell in cells:
        declared.update(cell.declared)
    axes = map(axis_for, sorted(declared))
    return [axis for axis in axes if axis.has_heading_row]


def _usual_rows(cell: CellRecord) -> Axes:
    torch, _, _ = _observed_text(cell, "torch").partition("+")
    tag = _build(cell)
    on_gpu = bool(cell.observed.get("gpus"))
    runtimes = _runtimes(cell)
    # On the CPU, the GPU that a wheel was built for plays no part.
    is_told_or_idle = tag == CPU or (tag.startswith(("cu", "rocm")) and (runtimes or not on_gpu))
    device = "GPU" if on_gpu else ON_THE_CPU
    return {
        "torch": torch + _mark(cell, "torch"),
        "runtime": runtimes or device,
        "build": "" if is_told_or_idle else tag,
        "driver": _marked_text(cell, "driver"),
        "GPU": _gpu(cell).replace("NVIDIA ", "").replace("AMD ", ""),
        "GPUs": _marked_text(cell, "gpus") if on_gpu else "",
        "Python": _python(cell) + _mark(cell, "python"),
    }


def _build(cell: CellRecord) -> str:
    """Return the tag of torch's version, such as "cu124"."""
    return _observed_text(cell, "torch").partition("+")[2]


def _gpu(cell: CellRecord) -> str:
    """Return the card's own name, and the architecture that it poses as."""
    name = _observed_text(cell, "card") or _observed_text(cell, "gpu")
    if cell.observed.get("gfx_override"):
        name += f" as {_observed_text(cell, 'arch')}"
    return name + _mark(cell, "gpu")


def _runtimes(cell: CellRecord) -> str:
    """Return "CUDA 12.4" or "ROCm 6.2". Under ZLUDA there may be both."""
    runtimes = []
    for toolkit in TOOLKITS:
        if version := _marked_text(cell, toolkit):
            runtimes.append(f"{axis_for(toolkit).heading} {version}")
    return ", ".join(runtimes)


def _python(cell: CellRecord) -> str:
    """Return the minor version, unless the cell declares a patch."""
    python = _observed_text(cell, "python")
    declared = cell.declared.get("python", "")
    if declared == minor_of(declared):
        return minor_of(python)
    return python


def _extra_row(cell: CellRecord, axis: Axis) -> str:
    value = axis.observed_value(cell.observed)
    if value is not None:
        text = shorten(str(value), LONGEST_VALUE) + _mark(cell, axis.name)
        return text or "''"
    if axis.name in cell.declared:
        return UNCONFIRMED
    return axis.heading_if_absent


def _tell_twins_apart(headings: list[Axes], label: str, values: list[str]) -> None:
    """Add a row, filled only where equal headings differ in it."""
    keys = [tuple(heading.values()) for heading in headings]
    values_among_twins = defaultdict(set)
    for key, value in zip(keys, values, strict=True):
        values_among_twins[key].add(value)
    for heading, key, value in zip(headings, keys, values, strict=True):
        if not heading.get(label):
            twins_differ = len(values_among_twins[key]) > 1
            heading[label] = value if twins_differ else ""


def _without_empty_rows(headings: list[Axes]) -> list[Axes]:
    if not headings:
        return []
    labels = [label for label in headings[0] if any(heading[label] for heading in headings)]
    return [{label: heading[label] for label in labels} for heading in headings]


def _observed_text(cell: CellRecord, field: str) -> str:
    value = cell.observed.get(field)
    if value is None:
        return ""
    if isinstance(value, list):
        distinct = dict.fromkeys(map(str, value))
        return " + ".join(distinct)
    return str(value)


def _mark(cell: CellRecord, axis: str) -> str:
    return UNCONFIRMED if axis in cell.unconfirmed else ""


def _marked_text(cell: CellRecord, axis: str) -> str:
    return _observed_text(cell, axis) + _mark(cell, axis)
