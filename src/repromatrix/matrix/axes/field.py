"""A field of a stack: anything that a condition can ask about, or that a report can name."""

from __future__ import annotations

from collections.abc import Mapping

from repromatrix.matrix.conditions.operators import ORDERINGS, Operator
from repromatrix.util import versions

Fields = Mapping[str, str]  # a cell's `declared`, or an observed stack made flat
Numbers = tuple[int, ...]

RANGE = ".."  # as in 2.3..2.6


class Field:
    """The base of every axis, and of what is only observed. Override only what differs from these defaults."""

    name: str  # its key in `declared` and in `observed`
    label: str = ""  # what a sentence calls it, such as "CUDA"; by default, its name

    on_gpu = False  # only a GPU cell has it. Declaring it implies `gpus: 1`, and a CPU cell drops it.
    is_gpu_hardware = False  # it describes the GPUs or their driver, so its absence reads "on the CPU"
    is_place = False  # it names an environment built by someone else; `explain` reads the declared value
    is_text = False  # its values are equal only as exact text, and may hold ',' or '|'
    is_demand = False  # a declared value may be "a|b", which the condition `a|b` then matches as a whole
    absent: str | None = None  # the value that says there is none, such as "0" for gpus
    missing_part = 0  # what a version's unwritten parts count as in a condition: 12.4 is 12.4.0

    # A field that never comes from a variable is never masked, or a passed TORCH_VERSION=2.5.1 would turn the
    # table's headings into stars.
    is_never_masked = False
    tells_headings_apart = False  # it gets a row in the headings where they would otherwise be equal

    is_ordered = True  # if its values are all versions, `explain` may speak of ranges of them
    parts_that_matter: int | None = None  # how much of a version people name: 1 for a driver's branch
    explain_rank = 0  # from 1: `explain` compares it in every run, and prefers a lower rank. 0: only if declared.
    effort = 10  # how hard it is for a user to change, from 0; a workaround prefers the easiest

    def __init__(self, name: str = "") -> None:
        self.name = name or self.name
        self.label = self.label or self.name

    def setting(self, value: str | None) -> str:
        """Return one value as it reads after "with": "CUDA 12.4", or "no CUDA"."""
        if value is None:
            return f"no {self.label}"
        return f"{self.label} {value}"

    def read_in_condition(self, text: str) -> str | None:
        """Return the normal form of a value in a condition, or raise InputError. None means "not set"."""
        return text.lower() or None

    def is_present(self, fields: Fields) -> bool:
        return fields.get(self.name) not in (None, self.absent)

    def equals(self, wanted: str, fields: Fields) -> bool:
        """Whether `NAME=wanted` holds. A version is compared as far as it was written."""
        actual = fields.get(self.name)
        if actual is None:
            return wanted == self.absent
        if self.is_text:
            return actual == wanted
        if RANGE in wanted:
            first, _, last = wanted.partition(RANGE)
            return self.compares(Operator.AT_LEAST, first, fields) and self.compares(Operator.AT_MOST, last, fields)
        if not versions.parts(wanted) or not versions.parts(actual):
            return actual.lower() == wanted.lower()
        if versions.suffix(wanted):
            return versions.starts_with(actual, wanted)
        have, want = self._at_written_precision(actual, wanted, fields)
        return have == want

    def can_compare(self, wanted: str) -> bool:
        """Whether the value may follow < or >."""
        return RANGE not in wanted and _is_version(wanted)

    def compares(self, op: Operator, wanted: str, fields: Fields) -> bool:
        """Whether `NAME<wanted`, or another of the ORDERINGS, holds."""
        actual = fields.get(self.name)
        if actual is None or not _is_version(actual):
            return False
        have, want = self._at_written_precision(actual, wanted, fields)
        return bool(ORDERINGS[op](have, want))

    def _at_written_precision(self, actual: str, wanted: str, fields: Fields) -> tuple[Numbers, Numbers]:
        """Return both versions as numbers, with as many parts as `wanted` has."""
        have = versions.parts(actual)
        want = versions.parts(wanted)
        if not have or not want:
            return _kind_of_version(actual), _kind_of_version(wanted)
        padded = have + (self.missing_part,) * len(want)
        return padded[: len(want)], want


def _is_version(text: str) -> bool:
    return bool(versions.parts(text)) or text in versions.MOVING


def _kind_of_version(text: str) -> Numbers:
    """Return a key by which any number < latest < nightly."""
    kind, *_ = versions.sort_key(text)
    return (kind,)
