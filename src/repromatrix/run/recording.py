"""A run while it is being written to the results folder."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from repromatrix.matrix.cell import Cell
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header, Run, RunKind, Status
from repromatrix.results.retention import prune
from repromatrix.run.cell.rounds import RoundsRecorder
from repromatrix.run.inputs import Inputs
from repromatrix.run.masks import mask_for, masked, masked_arguments
from repromatrix.run.options import RunOptions
from repromatrix.run.progress import Progress
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import EarlierResults, earlier_results
from repromatrix.util.checkout import commit_of

log = logging.getLogger(__name__)

AnyRecorder = TypeVar("AnyRecorder", bound=Recorder)


class Recording:
    """Stores the plan at once, so that every cell reads "not run" until it has an answer, however the run ends."""

    def __init__(self, inputs: Inputs, options: RunOptions, plan: Callable[[Cell], CellRecord]) -> None:
        self._inputs = inputs
        self._options = options
        self._mask = mask_for(inputs)
        # Bisect and doctor make up their cells as they go.
        self._cells = inputs.matrix.cells if options.kind is RunKind.RUN else []

        header = self._new_header()
        self.earlier = EarlierResults([])
        if options.resume:
            self.earlier = earlier_results(options.results, header, options.repeat)
        self._planned = self._plan(plan)
        self._writer = self._start_writing(replace(header, parents=self.earlier.run_ids))
        log.debug("storing the run in %s", self.folder)
        self.progress = Progress()

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Mark the run as finished, unless it was interrupted."""
        self.progress.close()
        if error_type is None:
            self._writer.finish()
            prune(self._options.results, self._inputs.settings.history)

    @property
    def folder(self) -> Path:
        return self._writer.folder

    def read(self) -> Run:
        return store.read_run(self.folder)

    def runnable_cells(self) -> list[Cell]:
        """Return the selected cells that the plan found nothing against."""
        return [cell for cell in self._cells if self._planned[cell.id].pending]

    def recorder_for(self, cell: Cell) -> Recorder:
        return self._recorder(Recorder, cell)

    def rounds_recorder_for(self, cell: Cell) -> RoundsRecorder:
        return self._recorder(RoundsRecorder, cell)

    def _recorder(self, kind: type[AnyRecorder], cell: Cell) -> AnyRecorder:
        mask = mask_for(self._inputs, cell)
        return kind(cell, self._writer, self.progress, self._inputs.known_issues, mask)

    def _new_header(self) -> Header:
        options = self._options
        title = self._inputs.settings.title
        commit = commit_of(self._inputs.root) if options.kind is RunKind.RUN else None
        return Header(
            run=options.run_id or store.new_run_id(),
            started=store.now(),
            kind=options.kind,
            simulated=self._inputs.settings.simulated,
            partial=bool(self._inputs.left_out) or len(options.selected) < len(self._cells),
            rerun=masked_arguments(options.rerun, self._mask),
            known_issues=self._inputs.known_issues.notes(),
            left_out=list(self._inputs.left_out),
            title=title and self._mask.secrets(title),
            commits=[commit] if commit else [],
        )

    def _plan(self, plan: Callable[[Cell], CellRecord]) -> dict[str, CellRecord]:
        selected_ids = {cell.id for cell in self._options.selected}
        planned = {}
        for cell in self._cells:
            if cell.id in selected_ids:
                planned[cell.id] = plan(cell)
            else:
                planned[cell.id] = CellRecord.of(cell, Status.NOT_RUN, Absence.NOT_SELECTED)
        return planned

    def _start_writing(self, header: Header) -> store.RunWriter:
        records = [masked(record, self._mask) for record in self._planned.values()]
        writer = store.RunWriter(self._options.results, header, records)
        if self._options.run_id:  # the process that started the run may not have selected these cells
            writer.add(*(record for record in records if record.selected))
        return writer
