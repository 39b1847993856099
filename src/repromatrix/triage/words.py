"""Small pieces of English that the triage commands share."""

from __future__ import annotations

from collections.abc import Sequence


def plain(text: str, limit: int | None = None) -> str:
    """Other people's text as one line that cannot steer a terminal."""
    if not text.isprintable():
        text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if limit is None or len(text) <= limit else text[: limit - 3].rstrip() + "..."


def listed(items: Sequence[str], word: str = "and", limit: int = 6) -> str:
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"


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
