"""One run: its place in the results folder, and its cells side by side."""

from __future__ import annotations

import contextlib
import platform
import signal
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.envs import torch_index
from repromatrix.envs.base import TORCH_BYTES
from repromatrix.envs.index import IndexUnreachable, wheel_versions
from repromatrix.errors import Cancelled, CellError, CellUnavailable, UserError
from repromatrix.matrix.cell import Cell
from repromatrix.repros.discover import support_digest
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Header, Result, Run
from repromatrix.run.cell.lifecycle import Shared, run_cell
from repromatrix.run.cell.setup import mask_for
from repromatrix.run.inputs import Project
from repromatrix.run.planner import Planner
from repromatrix.run.progress import Progress
from repromatrix.run.recorder import Recorder, masked
from repromatrix.run.resume import Earlier, earlier_runs
from repromatrix.util.threads import Slots, cores, start_workers

MOST_DEFAULT_JOBS = 8  # beyond this, cores go to each repro's threads
INSTALLS_AT_ONCE = 2


class Engine:
    """`selected` is the part of the matrix that the run is for. Processes that give one `run_id` share a run."""

    planner_type = Planner

    def __init__(
        self,
        project: Project,
        results: Path,
        kind: str = "run",
        repeat: int = 1,
        *,
        selected: Sequence[Cell] = (),
        jobs: int | None = None,
        resume: bool = False,
        rerun: Sequence[str] = (),
        run_id: str | None = None,
    ) -> None:
        self._project = project
        self._results = results
        self._cancelled = threading.Event()
        self._planner = self.planner_type(project, self._cancelled)
        settings, cells = project.matrix.settings, project.matrix.cells if kind == "run" else []
        self._mask = mask_for(project)
        header = Header(
            run_id or store.new_run_id(),
            store.now(),
            kind,
            simulated=settings.simulated,
            partial=project.narrowed or len(selected) < len(cells),
            rerun=self._mask.fields(list(rerun)),
            known_issues=project.known.notes(),
            support=support_digest(project.repros, project.matrix.root, settings.pytest_args),
        )
        earlier = earlier_runs(results, header, repeat) if resume else Earlier([])
        ids = {cell.id for cell in selected}
        self.planned = {cell.id: self._planner.record(cell, selected=cell.id in ids) for cell in cells}
        stored = [masked(record, self._mask) for record in self.planned.values()]
        self._writer = store.RunWriter(results, replace(header, parents=earlier.ids), stored)
        if run_id:
            self._writer.add(*(record for record in stored if record.selected))
        for repro in project.repros:
            self._writer.add_source(repro.source, self._mask.secrets(repro.text))
        jobs = jobs or min(cores(), MOST_DEFAULT_JOBS)
        self._shared = Shared(
            self._planner,
            slots=Slots(jobs, self._cancelled),
            torches=Slots(max(1, settings.cache_limit // TORCH_BYTES), self._cancelled),
            installers=Slots(INSTALLS_AT_ONCE, self._cancelled),
            threads=max(1, cores() // jobs),
            repeat=repeat,
            earlier=earlier,
        )
        self.progress = Progress()

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.progress.close()
        if error_type is None:
            self._writer.finish()
            store.prune(self._results, self._project.matrix.settings.history)

    def read(self) -> Run:
        return store.read_run(self._writer.folder)

    def run_planned(self) -> None:
        """Cells that are ready go first, so that downloads overlap with their repros."""
        cells = [cell for cell in self._project.matrix.cells if self.planned[cell.id].reason == Absence.PENDING]
        self._run(sorted(cells, key=lambda cell: not self.is_cached(cell)))

    def run_cell(self, cell: Cell) -> tuple[CellRecord, list[Result]]:
        (recorder,) = self._run([cell])
        return masked(recorder.record, recorder.mask), list(recorder.results.values())

    def is_cached(self, cell: Cell) -> bool:
        try:
            return self._planner.is_cached(cell)
        except (CellUnavailable, CellError):
            return False

    def versions(self, package: str, cell: Cell) -> list[str]:
        """The releases that the indexes offer, oldest first."""
        own = torch_index.own_index(cell, self._planner.settings.torch_index) if package == "torch" else None
        found = self._planner.environments.sources.offered(own, None)
        try:
            found += wheel_versions(self._planner.uv.default_index(), package, None, platform.machine())
        except IndexUnreachable as error:
            if not found:
                raise UserError(f"the package index cannot be asked for the releases of {package}: {error}") from error
        return list(dict.fromkeys(version.public for version in sorted(found) if not version.is_prerelease))

    def _run(self, cells: Sequence[Cell]) -> list[Recorder]:
        recorders: list[Recorder] = []
        gpus = len(self._planner.host.gpus) if any(cell.gpus for cell in cells) else 0
        at_once = self._shared.slots.count + INSTALLS_AT_ONCE + gpus
        with termination_as_interrupt():
            workers = start_workers(lambda cell: recorders.append(self._run_one(cell)), cells, at_once)
            try:
                workers.join()
            except KeyboardInterrupt:
                self._cancelled.set()
                workers.wind_down()
                raise
        return recorders

    def _run_one(self, cell: Cell) -> Recorder:
        record = CellRecord.of(cell, "not-run", Absence.PENDING)
        recorder = Recorder(self._writer, self.progress, self._project.known, mask_for(self._project, cell), record)
        self.progress.cell_started(cell.id)
        try:
            run_cell(cell, self._shared, recorder)
        except Cancelled:
            return recorder
        except BaseException:
            self._cancelled.set()
            raise
        ended = masked(recorder.record, recorder.mask)
        self.progress.cell_ended(cell.id, ended.reason and f"{ended.status.replace('-', ' ')}: {ended.reason}")
        return recorder


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
