"""What a stack is called. Headings come from what was observed; only a cell that did not run shows its declaration."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from repromatrix.results.records import CellRecord
from repromatrix.util.text import shorten
from repromatrix.util.versions import minor_of

UNCONFIRMED = "?"
LONGEST_VALUE = 32
Axes = dict[str, str]  # a row of the heading: its value, or "" where it does not apply

_ORDER = ("torch", "runtime", "build", "driver", "GPU", "GPUs", "Python")
_RUNTIMES = {"cuda": "CUDA", "rocm": "ROCm"}
_TELLING = ("cublas", "cublaslt", "cudnn", "nccl", "rocblas", "hip", "libcuda", "zluda", "machine", "backend")


def observed_axes(cells: Sequence[CellRecord]) -> list[Axes]:
    """The same rows for every cell, and enough of them that no two headings are equal."""
    extras = sorted({axis for cell in cells for axis in cell.declared if axis.startswith(("packages.", "env."))})
    headings = [
        {"name": "", **_usual_axes(cell), **{_label(axis): _extra(cell, axis) for axis in extras}} for cell in cells
    ]
    for field in _TELLING:
        _tell_twins_apart(headings, field, [_seen(cell, field) for cell in cells])
    for heading, cell in zip(headings, cells, strict=True):
        heading["name"] = cell.id if cell.named else ""
    _tell_twins_apart(headings, "cell", [cell.id for cell in cells])
    _tell_twins_apart(headings, "stack", [cell.stack or "" for cell in cells])
    used = [label for label in headings[0] if any(heading[label] for heading in headings)] if headings else []
    return [{label: heading[label] for label in used} for heading in headings]


def in_words(axes: Mapping[str, str]) -> str:
    """Such as "torch 2.5.1, CUDA 12.4, driver 535.104.05, A100, 2 GPUs"."""
    gpus = "{} GPU" if axes.get("GPUs") == "1" else "{} GPUs"
    phrases = {"build": "{} build", "GPUs": gpus} | dict.fromkeys(("runtime", "GPU", "name"), "{}")
    return ", ".join(
        phrases[label].format(value) if label in phrases else f"{label} {value}"
        for label, value in axes.items()
        if value
    )


def declared_in_words(cell: CellRecord) -> str:
    labels = {**_RUNTIMES, "python": "Python", "gpus": "GPUs", "gpu": "GPU"}
    return ", ".join(f"{labels.get(axis, _label(axis))} {value}" for axis, value in cell.declared.items())


def _tell_twins_apart(headings: list[Axes], label: str, values: list[str]) -> None:
    """Adds a row, filled only where equal headings differ in it."""
    before = [tuple(heading.values()) for heading in headings]
    among_twins = defaultdict(set)
    for key, value in zip(before, values, strict=True):
        among_twins[key].add(value)
    for heading, key, value in zip(headings, before, values, strict=True):
        heading[label] = heading.get(label) or (value if len(among_twins[key]) > 1 else "")


def _usual_axes(cell: CellRecord) -> Axes:
    torch, _, tag = _seen(cell, "torch").partition("+")
    on_gpu = bool(cell.observed.get("gpus"))
    runtimes = [f"{name} {value}" for axis, name in _RUNTIMES.items() if (value := _marked(cell, axis))]
    python = _seen(cell, "python")
    if cell.declared.get("python", "").count(".") < 2:
        python = minor_of(python)
    model = _marked(cell, "gpu").replace("NVIDIA ", "").replace("AMD ", "")
    values = (
        _marked(cell, "torch", torch),
        ", ".join(runtimes) or ("GPU" if on_gpu else "CPU"),
        "" if (runtimes and tag.startswith(("cu", "rocm"))) or tag == "cpu" else tag,  # unless the runtime says it
        _marked(cell, "driver"),
        model,
        _marked(cell, "gpus") if on_gpu else "",
        _marked(cell, "python", python),
    )
    return dict(zip(_ORDER, values, strict=True))


def _extra(cell: CellRecord, axis: str) -> str:
    group, _, name = axis.partition(".")
    value = (cell.observed.get(group) or {}).get(name)
    if value is None:
        return UNCONFIRMED if axis in cell.declared else "unset" if group == "env" else ""
    return _marked(cell, axis, shorten(str(value), LONGEST_VALUE)) or "''"


def _seen(cell: CellRecord, field: str) -> str:
    value = cell.observed.get(field)
    if isinstance(value, list):
        return " + ".join(dict.fromkeys(map(str, value)))
    return "" if value is None else str(value)


def _marked(cell: CellRecord, axis: str, value: str | None = None) -> str:
    return (_seen(cell, axis) if value is None else value) + (UNCONFIRMED if axis in cell.unconfirmed else "")


def _label(axis: str) -> str:
    return axis.removeprefix("packages.") if axis.startswith("packages.") else axis.replace("env.", "$", 1)
