"""A run whose cells are Slurm jobs. Each job joins the run and appends to it, so its results outlive it and us."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.backends.protocol import Say
from repromatrix.envs.cache import cache_folder
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.fleet.slurm import commands
from repromatrix.fleet.slurm.job import minutes_for, sbatch_options, script_for
from repromatrix.fleet.slurm.planner import LoginPlanner
from repromatrix.fleet.slurm.queue import Ending, Queue
from repromatrix.matrix.cell import Cell
from repromatrix.results import store
from repromatrix.results.records import CellRecord, Result, Run, Status
from repromatrix.run.capacity import Capacity, torch_build_of
from repromatrix.run.cell.provision import Provisioner
from repromatrix.run.inputs import Inputs
from repromatrix.run.masks import mask_for
from repromatrix.run.options import RunOptions
from repromatrix.run.recording import Recording
from repromatrix.run.tools import make_tools
from repromatrix.util.files import read_if_present, remove_tree
from repromatrix.util.text import last_line
from repromatrix.util.threads import ignoring, interrupted_once, start_workers

MOST_JOBS = 64  # in the queue at once
# These are no fault of the cell's, if it had not begun.
TAKEN_AWAY = (Ending.CANCELLED, Ending.PREEMPTED, Ending.DEADLINE, Ending.LOST)
ARRIVAL_SECONDS = 90  # NFS may hide another host's writes for a minute
LONGEST_LOG = 64 * 1024


class Dispatcher:
    """`job_arguments` are those of `repromatrix run` that read the same inputs inside a job."""

    def __init__(self, inputs: Inputs, options: RunOptions, job_arguments: Sequence[str]) -> None:
        self._inputs = inputs
        self._repeat = options.repeat
        self._repros_at_once = options.jobs or 1  # inside each job
        self._job_arguments = job_arguments
        self._cancelled = threading.Event()

        tools = make_tools(inputs, self._cancelled, on_cluster=True)
        self._planner = LoginPlanner(inputs.settings, tools)
        self._provisioner = Provisioner(inputs, tools.environments, tools.uv)
        self._capacity = Capacity(options.jobs, inputs.settings.cache_limit, self._cancelled)

        self._recording = Recording(inputs, options, self._planner.record)
        self._progress = self._recording.progress
        self._queue = Queue(self._cancelled, warn=self._progress.say)
        self._endings = store.RunWriter(options.results, self.read().header, [], has_last_word=True)
        # The jobs' own output is not masked, so it stays out of the results folder.
        self._output_folder = cache_folder(inputs.settings) / "slurm" / self._recording.folder.name

    def __enter__(self) -> Dispatcher:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._recording.__exit__(error_type)

    def read(self) -> Run:
        return self._recording.read()

    def run_planned(self) -> None:
        """Submit the selected cells, and wait for them. Cached ones go first, and those with one torch together."""
        cells = self._recording.runnable_cells()
        cells.sort(key=lambda cell: (not self._planner.is_cached(cell), torch_build_of(cell)))
        self._output_folder.mkdir(parents=True, exist_ok=True)
        workers = None
        with interrupted_once():
            try:
                workers = start_workers(self._see_through, cells, MOST_JOBS)
                workers.join()
            except BaseException:
                self._withdraw_jobs()
                if workers:
                    workers.wind_down()
                raise
            finally:
                remove_tree(self._output_folder)
        self._endings.finish_every_journal()

    def _withdraw_jobs(self) -> None:
        with ignoring(signal.SIGINT), ignoring(signal.SIGTERM):  # after an error, a first Ctrl-C may yet come
            self._cancelled.set()
            self._queue.cancel_all()

    def _see_through(self, cell: Cell) -> None:
        self._progress.cell_started(cell.id)
        try:
            self._run_as_job(cell)
        except (CellUnavailable, CellError, OSError) as error:
            if self._cancelled.is_set():
                return
            self._record_ending(cell, error)
        except Cancelled:
            return
        except BaseException:
            self._cancelled.set()
            raise
        record, results = self._stored(cell)
        for result in results:
            self._progress.result(result)
        self._progress.cell_ended(record)

    def _run_as_job(self, cell: Cell) -> None:
        say = self._recording.recorder_for(cell).say
        output = self._output_folder / f"{cell.id}.log"
        options = self._sbatch_options(cell, output)
        self._queue.require_a_node(options)
        # Nothing that the job needs is evicted while it waits or runs.
        with self._capacity.room_in_cache(cell), contextlib.ExitStack() as resources:
            self._provision(cell, resources, say)
            job = self._queue.submit(options, self._script(cell))
            ending = self._queue.follow(job, say)
        if not self._wait_for_answer(cell, ending):
            raise self._explain(cell, job, ending, _end_of(output))

    def _sbatch_options(self, cell: Cell, output: Path) -> list[str]:
        runner = self._planner.runner(cell)
        minutes = minutes_for(self._inputs, self._repeat)
        if limit := commands.longest_minutes(runner.partition):
            minutes = min(minutes, limit)
        memory = self._inputs.settings.memory
        return sbatch_options(cell, runner, minutes=minutes, jobs=self._repros_at_once, memory=memory, output=output)

    def _provision(self, cell: Cell, resources: contextlib.ExitStack, say: Say) -> None:
        """Install here what the job will need, since its node may have no network."""
        try:
            with self._capacity.installs.take():
                placement = self._planner.route(cell).placements[0]
                self._provisioner.provision(cell, placement, resources, say)
        except (CellUnavailable, CellError) as error:
            if not cell.python_source.is_on_host:
                raise
            say(f"left for the job to set up, because here {error}")

    def _script(self, cell: Cell) -> str:
        arguments = [
            "run",
            f"--slurm-job={self._recording.folder.name}",
            f"--cells={cell.id}",
            f"--jobs={self._repros_at_once}",
            *self._job_arguments,
        ]
        return script_for(cell, arguments)

    def _wait_for_answer(self, cell: Cell, ending: Ending) -> bool:
        """Return whether the job stored all that there is to say of the cell."""
        patience = ARRIVAL_SECONDS if ending is Ending.COMPLETED else 0
        deadline = time.monotonic() + patience
        while not self._has_answer(cell, ending):
            if time.monotonic() >= deadline:
                return False
            if self._cancelled.wait(1):
                raise Cancelled
        return True

    def _has_answer(self, cell: Cell, ending: Ending) -> bool:
        record, results = self._stored(cell)
        if record.status is Status.RAN:
            return bool(results) and not any(result.pending for result in results)
        return not record.pending and ending in (Ending.COMPLETED, Ending.LOST)

    def _explain(self, cell: Cell, job: commands.Job, ending: Ending, log: str) -> CellUnavailable | CellError:
        """Return the error for a job that ended without a whole answer."""
        reason = f"Slurm job {job} {ending.value}"
        record, _ = self._stored(cell)
        if ending in TAKEN_AWAY and record.stack is None:
            return CellUnavailable(reason)
        if ending is Ending.COMPLETED:
            reason += ", but its results never arrived. Every node must see the results folder"
        elif ending is Ending.TIMEOUT:
            reason += ". Go on with --resume, or set SBATCH_TIMELIMIT"
        elif ending is Ending.FAILED:
            reason += f": {last_line(log) or 'it left no output. Every node must see the cache folder'}"
        return CellError(reason, log)

    def _record_ending(self, cell: Cell, error: CellUnavailable | CellError | OSError) -> None:
        """Give the cell, and each of its results that is still pending, the error as its reason."""
        mask = mask_for(self._inputs, cell)
        reason = mask.fields(str(error))
        log = None
        if isinstance(error, CellError) and error.log:
            log = self._endings.add_log(cell.id, "job", mask.text(error.log))
        record, results = self._stored(cell)
        cut_short = [replace(result, message=reason) for result in results if result.pending]
        self._endings.add(replace(record, status=Status.after(error), reason=reason, log=log), *cut_short)

    def _stored(self, cell: Cell) -> tuple[CellRecord, list[Result]]:
        run = self.read()
        records = [record for record in run.cells if record.id == cell.id]
        results = [result for result in run.results if result.cell == cell.id]
        return records[-1], results


def _end_of(output: Path) -> str:
    """Return the last whole lines of a job's output."""
    text = read_if_present(output)
    if len(text) <= LONGEST_LOG:
        return text
    return text[-LONGEST_LOG:].partition("\n")[2]
