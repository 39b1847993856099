"""The `env` family: one axis for each environment variable."""

from __future__ import annotations

import re

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes.base import Check, Family, Word
from repromatrix.matrix.axes.spelling import check_text
from repromatrix.matrix.variables import variable_name

_NAME_IN_AN_ID = re.compile(r"[A-Z][A-Z0-9_]*")
_VALUE_IN_AN_ID = re.compile(r"[a-z0-9]{1,8}")  # a longer value may be a path or a secret


class Variable(Family):
    name = "env"
    position = 9
    is_text = True
    heading_if_absent = "unset"
    is_ordered = False
    effort = 0

    def __init__(self, member: str = "") -> None:
        super().__init__(member)
        self.heading = f"${member}"

    def normalise_member(self, key: str) -> str:
        return variable_name(key)

    def read(self, text: str) -> str:
        """Keep the text as it is: an empty variable is not an unset one."""
        check_text(text)
        return text

    def id_word(self, value: str) -> Word:
        if _NAME_IN_AN_ID.fullmatch(self.member) and _VALUE_IN_AN_ID.fullmatch(value):
            return Word(f"{self.member}_{value}", is_exact=True)
        return Word(self.member, is_exact=False)

    def setting(self, value: str | None) -> str:
        if value is None:
            return f"{self.label} unset"
        return f"{self.label}={value}"

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """The stack holds the variables that the cell was given, with `${VAR}` unexpanded."""
        check = Check(warnings=self._too_many_devices(declared, observed))
        if self.observed_value(observed) != declared:
            check.add(self.unconfirmed())
        return check

    def _too_many_devices(self, declared: str, observed: ObservedStack) -> list[str]:
        if not self.member.endswith("_VISIBLE_DEVICES"):
            return []
        named = len(declared.split(","))
        visible = observed.get("gpus") or 0
        if 0 < visible < named:
            return [f"{self.member} names {named} GPUs, but the cell sees {visible}"]
        return []
