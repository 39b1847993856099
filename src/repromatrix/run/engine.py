"""Runs a run's cells side by side on this host."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.run.capacity import Capacity
from repromatrix.run.cell.lifecycle import Lifecycle
from repromatrix.run.cell.provision import Provisioner
from repromatrix.run.cell.rounds import OpenCell, measure_round
from repromatrix.run.inputs import Inputs
from repromatrix.run.options import RunOptions
from repromatrix.run.planner import Planner
from repromatrix.run.recorder import Recorder
from repromatrix.run.recording import Recording
from repromatrix.run.tools import make_tools
from repromatrix.stack.host import Gpu
from repromatrix.stack.host.leases import lease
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

    def runnable_cells(self) -> list[Cell]:
        return self._recording.runnable_cells()

    @contextlib.contextmanager
    def opened(self, cells: Sequence[Cell]) -> Iterator[list[OpenCell]]:
        """Start all these cells and keep them open. They share their GPUs, so only one may be at work at a time."""
        open_cells = {cell.id: OpenCell(self._recording.rounds_recorder_for(cell)) for cell in cells}
        with termination_as_interrupt(), contextlib.ExitStack() as resources:
            resources.enter_context(self._lease_gpus_of(cells))
            own_resources = {cell.id: resources.enter_context(contextlib.ExitStack()) for cell in cells}
            try:
                self._for_each(cells, lambda cell: self._open(cell, open_cells[cell.id], own_resources[cell.id]))
                yield list(open_cells.values())
            except BaseException:
                self._cancelled.set()
                raise
        for open_cell in open_cells.values():
            self.progress.cell_ended(open_cell.recorder.stored_record())

    def is_cached(self, cell: Cell) -> bool:
        return self._planner.is_cached(cell)

    def why_not_here(self, cell: Cell) -> str | None:
        """Return why the cell cannot run on this host, without starting it."""
        record = self._planner.record(cell)
        return None if record.pending else record.reason

    def why_no_build(self, cell: Cell) -> str | None:
        return self._planner.published.why_no_build(cell)

    def releases(self, package: str, cell: Cell, python: str | None = None) -> list[str]:
        """Return the releases that the cell's indexes offer, oldest first."""
        return self._environments.releases(package, cell, python)

    def _run_all(self, cells: Sequence[Cell]) -> list[Recorder]:
        recorders: list[Recorder] = []
        with termination_as_interrupt():
            self._for_each(cells, lambda cell: recorders.append(self._run_one(cell)))
        return recorders

    def _for_each(self, cells: Sequence[Cell], work: Callable[[Cell], None]) -> None:
        workers = start_workers(work, cells, self._cells_at_once(cells))
        try:
            workers.join()
        except KeyboardInterrupt:
            self._cancelled.set()
            workers.wind_down()
            raise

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
            with self._recording_why_not(recorder):
                self._lifecycle_of(cell).run(cell, self._planner.route(cell), recorder)
        except Cancelled:
            return recorder
        except BaseException:
            self._cancelled.set()
            raise
        self.progress.cell_ended(recorder.stored_record())
        return recorder

    def _open(self, cell: Cell, open_cell: OpenCell, resources: contextlib.ExitStack) -> None:
        self.progress.cell_started(cell.id)
        lifecycle = replace(self._lifecycle_of(cell), has_leased_gpus=True)
        with self._recording_why_not(open_cell.recorder):
            if bench := lifecycle.open(cell, self._planner.route(cell), open_cell.recorder, resources):
                open_cell.measure = partial(measure_round, bench, lifecycle.inputs)

    def _lease_gpus_of(self, cells: Sequence[Cell]) -> contextlib.AbstractContextManager[object]:
        """Take them all at once. To wait for one while holding another could deadlock."""
        gpus: list[Gpu] = []
        for cell in cells:
            with contextlib.suppress(CellUnavailable, CellError):  # opening the cell will record it
                gpus += [gpu for gpu in self._planner.gpus_for(cell)[: cell.gpus] if gpu not in gpus]
        return lease(gpus, len(gpus), self._cancelled)

    def _lifecycle_of(self, cell: Cell) -> Lifecycle:
        return replace(self._lifecycle, inputs=self._lifecycle.inputs.for_cell(cell))

    @contextlib.contextmanager
    def _recording_why_not(self, recorder: Recorder) -> Iterator[None]:
        """Whatever goes wrong in a cell costs only that cell."""
        try:
            yield
        except (CellUnavailable, CellError, OSError) as error:
            if self._cancelled.is_set():
                raise Cancelled from error
            recorder.cell_stopped(error)
