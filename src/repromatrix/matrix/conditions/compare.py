"""One `AXIS OP VALUE` of a condition. Each field decides for itself what equals and exceeds what."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from repromatrix.matrix.axes import field_for
from repromatrix.matrix.axes.field import Field, Fields
from repromatrix.matrix.axes.runtimes import is_cpu
from repromatrix.matrix.axes.spelling import CPU
from repromatrix.matrix.conditions.operators import ORDERINGS, Operator

NULL = "null"


@dataclass(frozen=True)
class Comparison:
    axis: str  # the name of a field, or "cpu"
    op: Operator = Operator.PRESENT
    value: str | None = None  # None: the axis is not set

    def __str__(self) -> str:
        if self.op is Operator.PRESENT:
            return self.axis
        return f"{self.axis}{self.op}{self.value_text}"

    @property
    def value_text(self) -> str:
        return NULL if self.value is None else self.value

    @cached_property
    def _field(self) -> Field:
        return field_for(self.axis)

    def holds(self, fields: Fields) -> bool:
        if self.op in ORDERINGS:
            return self._field.compares(self.op, self.value_text, fields)
        if self.op is Operator.EQUAL:
            return self._is_equal(fields)
        if self.op is Operator.NOT_EQUAL:
            return not self._is_equal(fields)
        if self.axis == CPU:
            return is_cpu(fields)
        return self._field.is_present(fields)

    def _is_equal(self, fields: Fields) -> bool:
        if self.value is None:
            return not self._field.is_present(fields)
        return self._field.equals(self.value, fields)
