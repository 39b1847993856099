"""Tells the planner which builds of torch exist. PyTorch's index has the last word, and our data stands in for it."""

from __future__ import annotations

import contextlib
import json
import logging
import platform
from pathlib import Path

from repromatrix.envs.cache import key_of
from repromatrix.envs.index import IndexUnreachable
from repromatrix.envs.torch_index import is_floating, own_index
from repromatrix.matrix.cell import Cell
from repromatrix.run.tools import Tools
from repromatrix.stack import builds
from repromatrix.util import versions
from repromatrix.util.files import write_atomically

log = logging.getLogger(__name__)

Pythons = list[str | None]  # one for each wheel; None for a wheel that suits any Python


class PublishedBuilds:
    """The index's answers are kept in the cache, where they also serve a command that may not ask."""

    def __init__(self, torch_index: str | None, tools: Tools, *, may_ask: bool) -> None:
        self._torch_index = torch_index
        self._finder = tools.environments.finder
        self._folder = tools.uv.cache.root / "choices"
        self._may_ask = may_ask
        self._unreachable: set[str] = set()  # not asked again here, but by each cell that installs torch

    def why_no_build(self, cell: Cell) -> str | None:
        """Return why the cell's torch does not exist. The index is asked only if our data knows of no such build."""
        reason = builds.why_no_build(cell)
        if reason and _has_python(self._on_index(cell), cell):
            log.debug("[%s] the torch index has its build, though our data says: %s", cell.id, reason)
            return None
        return reason

    def pythons(self, cell: Cell) -> list[str]:
        """Return the Pythons that the index has the cell's build for. Empty if it does not say."""
        named = {python for python in self._on_index(cell) if python}
        return [python for python in named if versions.parts(python) >= builds.OLDEST_PYTHON]

    def _on_index(self, cell: Cell) -> Pythons:
        torch = cell.get("torch")
        index = own_index(cell, self._torch_index)
        if not torch or not index:
            return []
        file = self._folder / f"{key_of('pythons', index, torch, platform.machine())}.json"
        remembered = _read(file)
        is_settled = _has_python(remembered, cell) and not is_floating(torch)
        if is_settled or not self._may_ask or index in self._unreachable:
            return remembered

        try:
            pythons = self._finder.pythons_of_newest(index, torch)
        except IndexUnreachable as error:
            log.debug("the torch index cannot be reached, so the cells are planned without it: %s", error)
            self._unreachable.add(index)
            return remembered
        if pythons != remembered:
            with contextlib.suppress(OSError):  # another user's cache may be ours to read only
                write_atomically(file, json.dumps(pythons))
        return pythons


def _has_python(pythons: Pythons, cell: Cell) -> bool:
    declared = cell.get("python")
    return any(not declared or python in (None, versions.minor_of(declared)) for python in pythons)


def _read(file: Path) -> Pythons:
    try:
        pythons: Pythons = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return []
    return pythons
