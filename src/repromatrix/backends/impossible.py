"""Stands in for a backend that cannot work on this system, and whose code may not even import here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import ClassVar, NoReturn

from repromatrix.errors import CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.stack.host import Gpu


class ImpossibleBackend:
    runs_host_pythons: ClassVar[bool] = False

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def suits(self, cell: Cell) -> bool:
        """An image has nowhere else to go, and gets the reason. For any other cell, `auto` goes local at once."""
        return bool(cell.get("image"))

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        return self._reason

    def has_python(self, version: str) -> bool:
        return False

    def prepare(
        self, cell: Cell, python_version: str | None, say: Callable[[str], None], held: contextlib.ExitStack
    ) -> NoReturn:
        raise CellUnavailable(self._reason)

    def clean(self) -> str | None:
        return None
