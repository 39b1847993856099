"""The `driver` axis. A driver cannot be installed, so its value is a demand: `535`, `535|550` or `>=535,<550`."""

from __future__ import annotations

import re

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.axes.field import Fields
from repromatrix.matrix.axes.spelling import DOTTED
from repromatrix.matrix.conditions.operators import Operator

_BOUND_FORM = rf"(?:[<>]=?|!=){DOTTED}"
_DEMAND = re.compile(rf"{DOTTED}(\|{DOTTED})*|{_BOUND_FORM}(,{_BOUND_FORM})*")
_BOUND = re.compile(r"(?P<op>[<>]=?|!=)(?P<version>[0-9.]+)")
_SEVERAL_DRIVERS = re.compile(r"[<>!|]")

# Other ways to write a demand.
_SPACED_SIGN = re.compile(r"\s*([<>=!,|])\s*")
_DECORATION = re.compile(r"\b[rv](?=[0-9])|\.[*x]\b|\.\*")  # r535, v535, 535.x, 535.*
_NEEDLESS_EQUALS = re.compile(r"(^|[,|])==?")  # ==535
_OR_NEWER = re.compile(rf"(?P<version>{DOTTED})\+")  # 535+

_ID_ENDINGS = {
    Operator.AT_LEAST: "up",
    Operator.AT_MOST: "down",
    Operator.ABOVE: "above",
    Operator.BELOW: "below",
}
_LOWER_BOUNDS = (Operator.ABOVE, Operator.AT_LEAST)


class Driver(Axis):
    name = "driver"
    position = 5
    on_gpu = True
    is_gpu_hardware = True
    is_demand = True
    is_build_argument = True
    is_never_masked = True
    has_heading_row = False
    parts_that_matter = 1
    explain_rank = 5
    effort = 8

    def normalise(self, text: str) -> str:
        demand = _SPACED_SIGN.sub(r"\1", text.lower())
        demand = _DECORATION.sub("", demand)
        demand = _NEEDLESS_EQUALS.sub(r"\1", demand)
        if or_newer := _OR_NEWER.fullmatch(demand):
            demand = f">={or_newer['version']}"
        if not _DEMAND.fullmatch(demand):
            raise spelling.bad_value(self.name, text, '535, 535.104.05 or ">=535"')
        return demand

    def id_word(self, value: str) -> Word:
        if spelling.is_plain_version(value):
            return Word(f"drv{value}", is_exact=True)
        for op, ending in _ID_ENDINGS.items():
            version = value.removeprefix(op)
            if spelling.is_plain_version(version):
                return Word(f"drv{version}{ending}", is_exact=True)
        return Word(f"drv{spelling.slug(value)}", is_exact=False)

    def equals(self, wanted: str, fields: Fields) -> bool:
        actual = fields.get(self.name, "")
        if "|" in actual or "|" in wanted:
            return actual == wanted  # a demand for either of two is neither of them
        return super().equals(wanted, fields)

    def compares(self, op: Operator, wanted: str, fields: Fields) -> bool:
        """A declared demand may allow several drivers. The comparison holds when it does for all of them."""
        demand = fields.get(self.name, "")
        if not _SEVERAL_DRIVERS.search(demand):
            return super().compares(op, wanted, fields)
        if "|" in demand:
            return all(self.compares(op, wanted, {self.name: choice}) for choice in demand.split("|"))
        for bound_op, bound in _bounds(demand):
            if bound_op is op and bound == wanted:
                return True
            if _point_the_same_way(bound_op, op) and super().compares(op, wanted, {self.name: bound}):
                return True
        return False

    def check(self, declared: str, observed: ObservedStack) -> Check:
        actual = observed.get("driver")
        if not actual:
            return self.unconfirmed()
        if not self.meets(actual, declared):
            return self.mismatch(declared, actual)
        return Check()

    def meets(self, driver: str, demand: str) -> bool:
        """Whether one driver satisfies a demand in its normal form."""
        fields = {self.name: driver}
        bounds = _bounds(demand)
        if not bounds:
            return any(self.equals(choice, fields) for choice in demand.split("|"))
        return all(self._is_within(op, bound, fields) for op, bound in bounds)

    def _is_within(self, op: Operator, bound: str, fields: Fields) -> bool:
        if op is Operator.NOT_EQUAL:
            return not self.equals(bound, fields)
        return self.compares(op, bound, fields)


def _bounds(demand: str) -> list[tuple[Operator, str]]:
    return [(Operator(op), version) for op, version in _BOUND.findall(demand)]


def _point_the_same_way(bound_op: Operator, op: Operator) -> bool:
    if bound_op is Operator.NOT_EQUAL:
        return False
    return (bound_op in _LOWER_BOUNDS) == (op in _LOWER_BOUNDS)
