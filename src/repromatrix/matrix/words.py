"""Small pieces of English that the triage commands share."""

from __future__ import annotations


def axis_name(axis: str) -> str:
    names = {"cuda": "CUDA", "rocm": "ROCm", "python": "Python", "gpu": "GPU", "gpus": "GPU count"}
    return names.get(axis) or axis.removeprefix("packages.").removeprefix("env.")


def setting(axis: str, value: str | None) -> str:
    """One value of one axis, as it reads after "with"."""
    name = axis_name(axis)
    if axis == "gpus":
        return "no GPU" if value in (None, "0") else "1 GPU" if value == "1" else f"{value} GPUs"
    if axis.startswith("env."):
        return f"{name} unset" if value is None else f"{name}={value}"
    return f"no {name}" if value is None else f"{name} {value}"
