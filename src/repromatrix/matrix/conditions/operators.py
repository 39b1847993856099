"""The operators of a condition."""

from __future__ import annotations

import operator

from repromatrix.incell.wire import TextEnum


class Operator(TextEnum):
    PRESENT = ""  # a bare name, such as `rocm`
    EQUAL = "="
    NOT_EQUAL = "!="
    BELOW = "<"
    AT_MOST = "<="
    ABOVE = ">"
    AT_LEAST = ">="


ORDERINGS = {
    Operator.BELOW: operator.lt,
    Operator.AT_MOST: operator.le,
    Operator.ABOVE: operator.gt,
    Operator.AT_LEAST: operator.ge,
}
