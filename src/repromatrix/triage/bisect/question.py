"""Reads bisect's flags: which axis varies, and over what."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.axes.torch import OLDEST, split_build
from repromatrix.matrix.values import normal_value
from repromatrix.util.versions import sort_key, starts_with

_RANGE_DOTS = re.compile(r"\.{2,3}")  # A..B or A...B


@dataclass(frozen=True)
class Question:
    axis: str
    first: str | None = None  # None leaves this end of the range open
    last: str | None = None
    values: tuple[str, ...] = ()  # in place of a range: a list in the user's order
    bad: str | None = None
    held_axes: Mapping[str, str] = field(default_factory=dict)  # by --torch beside --axis, or by a build tag

    @property
    def asks_the_index(self) -> bool:
        """Whether the versions to search are those that a package index offers."""
        is_package = self.axis == "torch" or self.axis.startswith("packages.")
        return is_package and not self.values


def read_question(torch: str | None, axis: str | None, bad: str | None) -> Question:
    """Read the values of --torch, --axis and --bad."""
    if OLDEST in f"{torch} {bad}".lower():
        raise InputError(f"bisect does not take '{OLDEST}'. Write a version.")
    if axis:
        name, _, span = axis.partition("=")
        reader = _Reader(_axis_or_package(name.strip()))
        if torch:
            reader.hold_torch(torch)
    else:
        span = torch or ""
        reader = _Reader("torch")
    if reader.axis == "driver":
        raise InputError("A host has one driver, so it cannot be bisected. Run on each host, then merge and explain.")

    first = last = None
    values: tuple[str, ...] = ()
    ends = _RANGE_DOTS.split(span)
    if "," in span:
        values = reader.read_list(span)
    elif len(ends) == 2:
        first, last = reader.read_range(*ends)
    elif span or not bad:
        flag = f"--axis {reader.axis}=" if axis else "--torch "
        raise InputError(f"Give two ends, as in {flag}A..B, or a version that fails, as in --bad VERSION.")

    bad_value = reader.read_value(bad or "")
    return Question(reader.axis, first=first, last=last, values=values, bad=bad_value, held_axes=reader.held_axes)


def _axis_or_package(name: str) -> str:
    """Return the normal name of an axis. Any other name is a package, as in `--axis numpy=1.26..2.2`."""
    if not names.is_axis(name):
        name = f"packages.{name}"
    return names.axis_name(name)


class _Reader:
    """Reads values of the bisected axis, and collects the axes that the flags hold."""

    def __init__(self, axis: str) -> None:
        self.axis = axis
        self.held_axes: dict[str, str] = {}

    def hold_torch(self, torch: str) -> None:
        if self.axis == "torch" or ".." in torch or "," in torch:
            raise InputError("A bisect varies one axis. Beside --axis, --torch takes the one version to hold.")
        self.held_axes["torch"] = torch

    def read_list(self, text: str) -> tuple[str, ...]:
        values = [self.read_value(piece) for piece in text.split(",")]
        return tuple(value for value in dict.fromkeys(values) if value)

    def read_range(self, one_end: str, other_end: str) -> tuple[str | None, str | None]:
        """Return the older end and the newer one."""
        first = self.read_value(one_end)
        last = self.read_value(other_end)
        # 2.10.0..2.10 is in order already: it reaches to the newest patch of 2.10.
        if first and last and sort_key(first) > sort_key(last) and not starts_with(first, last):
            return last, first
        return first, last

    def read_value(self, text: str) -> str | None:
        value = normal_value(self.axis, text.strip() or None)
        if not value or self.axis != "torch":
            return value
        version, tag = split_build(value)
        if tag:
            self._hold_build(tag)
        return version

    def _hold_build(self, tag: str) -> None:
        first_tag = self.held_axes.setdefault("cuda", tag)
        if first_tag != tag:
            raise InputError(f"A bisect keeps one build, and these name two: {first_tag} and {tag}.")
