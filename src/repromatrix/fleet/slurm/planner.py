"""Plans on a login node, which is not where the cells will run."""

from __future__ import annotations

from repromatrix.fleet.runners import runner_for, slurm_runners
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner, Settings
from repromatrix.run.planner import Planner, Route
from repromatrix.run.tools import Tools
from repromatrix.stack.host import Gpu

ANY_NODE = Runner("slurm")


class LoginPlanner(Planner):
    """Judges a cell by the `runners`, and not by this host."""

    def __init__(self, settings: Settings, tools: Tools) -> None:
        super().__init__(settings, tools)
        self._runners = slurm_runners(settings.runners)

    def runner(self, cell: Cell) -> Runner:
        """Raise CellUnavailable if there are `runners`, and none can take the cell."""
        if not self._runners:
            return ANY_NODE
        return runner_for(cell, self._runners)

    def gpus_for(self, cell: Cell) -> list[Gpu]:
        self.runner(cell)
        return []  # Slurm hands them out

    def route(self, cell: Cell) -> Route:
        if not cell.python_source.is_on_host:
            return super().route(cell)
        # Its interpreter or its modules may exist only on the nodes, so their absence here is no obstacle.
        self.runner(cell)
        return Route([self.place(cell, name) for name in self.backends_for(cell)])
