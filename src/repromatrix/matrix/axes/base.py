"""An axis: a field that a matrix can declare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes.field import Field
from repromatrix.matrix.axes.spelling import check_text
from repromatrix.util.versions import starts_with


class Word(NamedTuple):
    """What one axis adds to a cell's id."""

    text: str
    is_exact: bool  # no other axis or value gives this text. If not, the id ends with a digest of the cell.


@dataclass
class Check:
    """How an observed stack compares with what was declared. An empty one confirms it."""

    errors: list[str] = field(default_factory=list)  # a cell with any must give no results
    unconfirmed: list[str] = field(default_factory=list)  # declared axes that could not be observed in full
    warnings: list[str] = field(default_factory=list)

    def add(self, check: Check) -> None:
        self.errors += check.errors
        self.unconfirmed += check.unconfirmed
        self.warnings += check.warnings


class Axis(Field):
    """With only a `name`, an axis takes any text, gets a row in the headings, and is always unconfirmed.

    `Field` has the attributes and methods that conditions and `explain` read.
    """

    aliases: tuple[str, ...] = ()  # other keys for it, in lower case with '_', and without "_version"
    position = 100  # where it comes in `declared`, and so in an id; then by name. Changing it changes ids.
    ignores_case = False  # two cells whose values differ only in case are the same cell
    is_build_argument = False  # a Dockerfile is given its value as an ARG
    heading: str = ""  # what a table calls it; by default, its label
    has_heading_row = True  # declaring it adds a row to the headings. False for the rows that every table has.
    heading_if_absent = ""  # what that row shows for a cell that neither declares nor has it

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self.heading = self.heading or self.label

    def normalise(self, text: str) -> str:
        """Return the one spelling of a value, or raise InputError. `text` is stripped, and not empty."""
        return text

    def expand_range(self, text: str) -> list[str]:
        """Return the values that one item of a matrix stands for."""
        return [text]

    def id_word(self, value: str) -> Word:
        """Return its part of a cell's id. By default the value is left out, since it may be a path or a secret."""
        return Word(self.name, is_exact=False)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """Compare the declared value with the stack. Return `Check()`, `self.mismatch(...)` or `self.unconfirmed()`."""
        return self.unconfirmed()

    def observed_value(self, observed: Mapping[str, object]) -> object:
        """Return what was observed of it, or None."""
        return observed.get(self.name)

    def read(self, text: str) -> str | None:
        """Return the normal form of a value as it was written. None means "not set"."""
        text = text.strip()
        check_text(text)
        if not text:
            return None
        return self.normalise(text)

    def read_in_condition(self, text: str) -> str | None:
        return self.read(text)

    def unconfirmed(self) -> Check:
        return Check(unconfirmed=[self.name])

    def mismatch(self, declared: str, actual: str | None) -> Check:
        return Check(errors=[f"declared {self.label} {declared}, but found {actual or 'none'}"])

    def check_version(self, declared: str, actual: str | None) -> Check:
        """Check a version that may have been observed less precisely than it was declared."""
        if not actual:
            return self.unconfirmed()
        if starts_with(actual, declared):
            return Check()
        if starts_with(declared, actual):
            return self.unconfirmed()
        return self.mismatch(declared, actual)


class Family(Axis):
    """A map in a matrix, such as `packages`, in which each key is an axis: `packages.numpy`.

    The table holds an instance with no member, and `axis_for` returns one for a member.
    """

    def __init__(self, member: str = "") -> None:
        self.family = self.name
        self.member = member
        self.label = member
        super().__init__(f"{self.family}.{member}" if member else self.family)

    def with_member(self, member: str) -> Family:
        return type(self)(member)

    def normalise_member(self, key: str) -> str:
        """Return the one spelling of a key, or raise InputError."""
        return key

    def observed_value(self, observed: Mapping[str, object]) -> object:
        members = observed.get(self.family)
        if isinstance(members, Mapping):
            return members.get(self.member)
        return None


class UnknownAxis(Axis):
    """A name that is not in the table, as in a run that a later release stored."""

    has_heading_row = False
