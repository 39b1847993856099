"""Runs a run's cells side by side on this host."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace

from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.run.capacity import Capacity
from repromatrix.run.cell.lifecycle import Lifecycle
from repromatrix.run.cell.provision import Provisioner
from repromatrix.run.inputs import Inputs
from repromatrix.run.options import RunOptions
from repromatrix.run.planner import Planner
from repromatrix.run.recorder import Recorder
from repromatrix.run.recording import Recording
from repromatrix.run.tools import make_tools
from repromatrix.util.threads import start_workers, termination_as_interrupt

log = logging.getLogger(__name__)


class Engine:
    """One run. Leaving its `with` block in good order marks the run as finished."""

    def __init__(self, inputs: Inputs, options: RunOptions, *, on_compute_node: bool = False) -> None:
        self._cancelled = threading.Event()
        # A compute node may have no network, so what the login node put in the cache stands.
        tools = make_tools(inputs, self._cancelled, on_cluster=on_compute_node, offline=on_compute_node)
        self._environments = tools.environments
        self._planner = Planner(inputs.settings, tools, offline=on_compute_node)
        self._recording = Recording(inputs, options, self._planner.record)
        self._capacity = Capacity(options.jobs, inputs.settings.cache_limit, self._cancelled)
        self._lifecycle = Lifecycle(
            inputs=inputs,
            provisioner=Provisioner(inputs, tools.environments, tools.uv),
            capacity=self._capacity,
            earlier=self._recording.earlier,
            repeat=options.repeat,
            results=options.results,
            run_folder=self._recording.folder,
            cancelled=self._cancelled,
        )
        self.progress = self._recording.progress

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._recording.__exit__(error_type)

    def read(self) -> Run:
        return self._recording.read()

    def run_planned(self) -> None:
        """Run the selected cells. Cached ones go first, so that the others' downloads overlap with their repros."""
        cells = self._recording.runnable_cells()
        cells.sort(key=lambda cell: not self.is_cached(cell))
        self._run_all(cells)

    def run_cell(self, cell: Cell) -> tuple[CellRecord, list[Result]]:
        """Run one cell, which need not be the matrix's, and return what was stored of it."""
        (recorder,) = self._run_all([cell])
        return recorder.stored_record(), list(recorder.results.values())

    def is_cached(self, cell: Cell) -> bool:
        return self._planner.is_cached(cell)

    def why_no_build(self, cell: Cell) -> str | None:
        return self._planner.published.why_no_build(cell)

    def releases(self, package: str, cell: Cell) -> list[str]:
        """Return the releases that the cell's indexes offer, oldest first."""
        return self._environments.releases(package, cell)

    def _run_all(self, cells: Sequence[Cell]) -> list[Recorder]:
        recorders: list[Recorder] = []

        def run(cell: Cell) -> None:
            recorders.append(self._run_one(cell))

        with termination_as_interrupt():
            workers = start_workers(run, cells, self._cells_at_once(cells))
            try:
                workers.join()
            except KeyboardInterrupt:
                self._cancelled.set()
                workers.wind_down()
                raise
        return recorders

    def _cells_at_once(self, cells: Sequence[Cell]) -> int:
        """Return enough to keep every core, installer and GPU busy."""
        at_once = self._capacity.repros.count + self._capacity.installs.count
        if any(cell.gpus for cell in cells):
            at_once += len(self._planner.host.gpus)
        return at_once

    def _run_one(self, cell: Cell) -> Recorder:
        recorder = self._recording.recorder_for(cell)
        self.progress.cell_started(cell.id)
        try:
            self._run_or_record_why_not(cell, recorder)
        except Cancelled:
            return recorder
        except BaseException:
            self._cancelled.set()
            raise
        self.progress.cell_ended(recorder.stored_record())
        return recorder

    def _run_or_record_why_not(self, cell: Cell, recorder: Recorder) -> None:
        """Whatever goes wrong in a cell costs only that cell."""
        try:
            lifecycle = replace(self._lifecycle, inputs=self._lifecycle.inputs.for_cell(cell))
            lifecycle.run(cell, self._planner.route(cell), recorder)
        except (CellUnavailable, CellError, OSError) as error:
            if self._cancelled.is_set():
                raise Cancelled from error
            recorder.cell_stopped(error)
