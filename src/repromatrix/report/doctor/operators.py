"""Tells the results of `doctor --full`'s sweep from those of the repros."""

from __future__ import annotations

import re
from typing import NamedTuple

from repromatrix.bundled import OPERATORS
from repromatrix.results.records import Result

_TEST = re.compile(rf"{OPERATORS}/test_operators\.py::test_operator\[gpu(\d+)-(.+)\]")


class Swept(NamedTuple):
    card: int
    operator: str


def card_and_operator(result: Result) -> Swept | None:
    match = _TEST.fullmatch(result.repro)
    return Swept(int(match[1]), match[2]) if match else None
