"""One `AXIS OP VALUE` of a condition, and when it holds."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

from repromatrix.matrix.values import CPU, normal_value, split_build
from repromatrix.util import versions

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NULL = "null"

_NEWEST_PATCH = 10**18


def is_text(axis: str) -> bool:
    """Whether its values are equal only when they are the same text."""
    return axis in ("image", "interpreter", "modules") or axis.startswith("env.")


@dataclass(frozen=True)
class Comparison:
    axis: str
    op: str = ""  # none: the field is present
    value: str | None = None  # None: the axis is not set

    def __str__(self) -> str:
        return f"{self.axis}{self.op}{self.value_text}" if self.op else self.axis

    @property
    def value_text(self) -> str:
        return NULL if self.value is None else self.value

    def holds(self, fields: Mapping[str, str]) -> bool:
        if not self.op:
            return _is_present(self.axis, fields)
        if self.op in ORDERINGS:
            return self._is_ordered(fields)
        return self._is_equal(fields) == (self.op == "=")

    def _is_equal(self, fields: Mapping[str, str]) -> bool:
        axis, wanted, actual = self.axis, self.value, fields.get(self.axis)
        if wanted is None:
            return not _is_present(axis, fields)
        if axis in ("cuda", "rocm") and wanted == CPU:
            return _is_present(CPU, fields)
        if axis == "gpu":
            return gpu_matches(wanted, actual, fields.get("arch"))
        if actual is None:
            return (axis, wanted) in (("gpus", "0"), ("zluda", "false"))
        if is_text(axis):
            return actual == wanted
        if axis in ("arch", "torch_archs"):
            return gpu_matches(wanted, None, actual)
        if axis == "torch":
            wanted, build = split_build(wanted)
            if build is not None and not _has_build(build, fields):
                return False
            if wanted == "nightly" and "dev" in versions.suffix(actual):
                return True
        if axis == "driver" and "|" in actual + wanted:
            return actual == wanted  # a demand for either of two is neither of them
        if ".." in wanted:
            first, _, last = wanted.partition("..")
            return Comparison(axis, ">=", first).holds(fields) and Comparison(axis, "<=", last).holds(fields)
        if not (versions.parts(wanted) and versions.parts(actual)):
            return actual.lower() == wanted.lower()
        if versions.suffix(wanted):
            return versions.starts_with(actual, wanted)
        return operator.eq(*_at_written_precision(axis, actual, wanted, fields)) is True

    def _is_ordered(self, fields: Mapping[str, str]) -> bool:
        wanted, actual, compare = self.value_text, fields.get(self.axis), ORDERINGS[self.op]
        if wanted.startswith("sm_"):
            archs = re.findall(r"sm_([0-9]+)", fields.get("arch") or actual or "")
            return bool(archs) and all(compare(int(arch), versions.parts(wanted[3:])[0]) for arch in archs)
        if actual is None:
            return False
        if self.axis == "driver" and re.search(r"[<>!|]", actual):
            return self._follows_from(actual)
        if not versions.parts(actual) and actual not in versions.MOVING:
            return False
        return bool(compare(*_at_written_precision(self.axis, actual, wanted, fields)))

    def _follows_from(self, demand: str) -> bool:
        """A declared driver may be a range. The comparison holds when it does for every driver in that range."""
        if "|" in demand:
            return all(self.holds({self.axis: choice}) for choice in demand.split("|"))
        for op, bound in re.findall(r"([<>]=?)([0-9.]+)", demand):
            if (op, bound) == (self.op, self.value) or (op[0] == self.op[0] and self.holds({self.axis: bound})):
                return True
        return False


def _is_present(axis: str, fields: Mapping[str, str]) -> bool:
    if axis == CPU:
        return fields.get("cuda") == CPU or not any(_is_present(name, fields) for name in ("cuda", "rocm", "gpu"))
    if axis == "gpu" and _is_present("gpus", fields):
        return True
    absent = {"cuda": CPU, "rocm": CPU, "gpus": "0", "zluda": "false"}.get(axis)
    return fields.get(axis) not in (None, absent)


def _has_build(build: str, fields: Mapping[str, str]) -> bool:
    observed = fields.get("build") or split_build(fields["torch"])[1]
    if observed is not None:
        return observed == build
    vendor = "rocm" if build.startswith("rocm") else "cuda"
    return Comparison(vendor, "=", normal_value(vendor, build)).holds(fields)


def _at_written_precision(
    axis: str, actual: str, wanted: str, fields: Mapping[str, str]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    have, want = versions.parts(actual), versions.parts(wanted)
    if not have or not want:
        return (versions.sort_key(actual)[0],), (versions.sort_key(wanted)[0],)
    if axis == "cuda" and "torch" in fields and len(have) == 2:
        want = want[:2]  # a build of torch has no third part, so 12.4.1 can only mean 12.4
    missing = _NEWEST_PATCH if axis == "torch" else 0
    return (have + (missing,) * len(want))[: len(want)], want


def gpu_matches(wanted: str, name: str | None, arch: str | None) -> bool:
    """Whether a GPU has every word of `wanted` in its name or architecture. A10 is not A100."""
    words = _words(name or "")
    offered = {*words, *map(operator.add, words, words[1:]), *_words(arch or "")}  # RTX3090 is RTX 3090
    return any(asked and offered.issuperset(asked) for asked in map(_words, wanted.split("|")))


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"\bsm_", "sm", text.lower()))
