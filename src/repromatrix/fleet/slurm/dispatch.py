"""A run whose cells are Slurm jobs. Each job joins the run and appends to it, so its results outlive it and us."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.fleet import runners as routing
from repromatrix.fleet.slurm import job as slurm_job
from repromatrix.fleet.slurm.queue import ENDINGS, LOST, Queue
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner
from repromatrix.results import store
from repromatrix.results.records import Absence, CellRecord, Result
from repromatrix.run.cell.link import last_line
from repromatrix.run.cell.provision import provision
from repromatrix.run.cell.setup import mask_for
from repromatrix.run.engine import Engine, termination_as_interrupt
from repromatrix.run.planner import Route, brings_python
from repromatrix.run.recorder import masked
from repromatrix.stack import builds
from repromatrix.stack.host import Gpu
from repromatrix.util.files import remove_tree
from repromatrix.util.threads import start_workers

MOST_JOBS = 64  # in the queue at once
ANY_NODE = Runner("slurm")
TAKEN_AWAY = ("CANCELLED", "PREEMPTED", "DEADLINE", LOST)  # no fault of the cell's, if it had not begun
ARRIVAL_SECONDS = 90  # NFS may hide another host's writes for a minute
LONGEST_LOG = 64 * 1024


class LoginPlanner(slurm_job.ClusterPlanner):
    """Judges a cell by the `runners`, since this host is not where it will run."""

    def runner(self, cell: Cell) -> Runner:
        runners = routing.slurm_runners(self.settings.runners)
        return routing.runner_for(cell, runners) if runners else ANY_NODE

    def gpus_for(self, cell: Cell) -> list[Gpu]:
        self.runner(cell)
        return []

    def route(self, cell: Cell) -> Route:
        if _may_exist_only_on_nodes(cell):
            return Route(self.gpus_for(cell), ["local"], None)
        return super().route(cell)


class SlurmEngine(Engine):
    """`arguments` are those of `run` that open the same project in a job."""

    planner_type = LoginPlanner
    _planner: LoginPlanner

    def __init__(self, *positional: Any, arguments: Sequence[str], jobs: int | None, **options: Any) -> None:
        super().__init__(*positional, jobs=jobs, **options)
        self._arguments = arguments
        self._jobs = jobs or 1
        self._queue = Queue(self._cancelled)
        self._outputs = self._planner.cache.root / "slurm" / self._writer.folder.name  # unmasked, so not in the results
        self._endings = store.RunWriter(self._results, self.read().header, [], has_last_word=True)

    def run_planned(self) -> None:
        cells = [cell for cell in self._project.matrix.cells if self.planned[cell.id].reason == Absence.PENDING]
        cells.sort(key=lambda cell: (not self.is_cached(cell), _torch_of(cell)))
        self._outputs.mkdir(parents=True, exist_ok=True)
        workers = None
        try:
            with termination_as_interrupt():
                workers = start_workers(self._see_through, cells, MOST_JOBS)
                workers.join()
        except BaseException:
            self._withdraw()
            if workers:
                workers.wind_down()
            raise
        finally:
            remove_tree(self._outputs)
        self._endings.finish_every_journal()

    def _withdraw(self) -> None:
        with contextlib.ExitStack() as held:
            for number in (signal.SIGINT, signal.SIGTERM):  # a second Ctrl-C must not leave jobs behind
                held.callback(signal.signal, number, signal.signal(number, lambda *_: None))
            self._cancelled.set()
            if left := self._queue.cancel_all():
                self.progress.say(f"Slurm did not answer. Cancel the jobs yourself: scancel {' '.join(left)}")

    def _see_through(self, cell: Cell) -> None:
        self.progress.cell_started(cell.id)
        try:
            self._run_as_job(cell)
        except (CellUnavailable, CellError, OSError) as error:
            if self._cancelled.is_set():
                return
            status = "not-run" if isinstance(error, CellUnavailable) else "error"
            self._record_ending(cell, status, str(error), error.log if isinstance(error, CellError) else "")
        except Cancelled:
            return
        except BaseException:
            self._cancelled.set()
            raise
        record, results = self._stored(cell)
        for result in results:
            self.progress.result(result)
        self.progress.cell_ended(cell.id, record.reason and f"{record.status.replace('-', ' ')}: {record.reason}")

    def _run_as_job(self, cell: Cell) -> None:
        def say(text: str) -> None:
            self.progress.say(self._mask.secrets(text), cell.id)

        runner, output = self._planner.runner(cell), self._outputs / f"{cell.id}.log"
        minutes = slurm_job.minutes_for(self._project, self._shared.repeat)
        minutes = min(minutes, self._queue.longest_minutes(runner.partition) or minutes)
        options = slurm_job.sbatch_options(cell, runner, minutes, self._jobs, self._planner.settings.memory, output)
        own = [f"--slurm-job={self._writer.folder.name}", f"--cells={cell.id}", f"--jobs={self._jobs}"]
        self._queue.check(options)
        with contextlib.ExitStack() as held:  # nothing that the job needs is evicted while it waits or runs
            if not brings_python(cell) and cell.get("torch"):
                held.enter_context(self._shared.torches.take(key=_torch_of(cell)))
            try:
                with self._shared.installers.take():
                    provision(self._planner, cell, self._planner.route(cell).backends[0], held, say)
            except (CellUnavailable, CellError) as error:
                if not _may_exist_only_on_nodes(cell):
                    raise
                say(f"left for the job to set up, because here {error}")
            job = self._queue.submit(options, slurm_job.script_for(cell, ["run", *own, *self._arguments]))
            state = self._queue.follow(job, say)
        self._judge(cell, job, state, output)

    def _judge(self, cell: Cell, job: str, state: str, output: Path) -> None:
        """Raises unless the job said all that there is to say of the cell."""
        deadline = time.monotonic() + (ARRIVAL_SECONDS if state == "COMPLETED" else 0)
        while True:
            record, results = self._stored(cell)
            is_whole = record.status == "ran" and results and not any(result.pending for result in results)
            has_own_reason = record.reason not in (None, Absence.PENDING)
            if is_whole or (has_own_reason and state in ("COMPLETED", LOST)):
                return
            if time.monotonic() >= deadline:
                break
            if self._cancelled.wait(1):
                raise Cancelled
        reason, log = f"Slurm job {job} {ENDINGS[state]}", _read_end(output)
        if state in TAKEN_AWAY and record.stack is None:
            raise CellUnavailable(reason)
        advice = {
            "COMPLETED": ", but its results never arrived. Every node must see the results folder",
            "TIMEOUT": ". Go on with --resume, or set SBATCH_TIMELIMIT",
            "FAILED": f": {last_line(log) or 'it left no output. Every node must see the cache folder'}",
        }
        raise CellError(reason + advice.get(state, ""), log)

    def _record_ending(self, cell: Cell, status: str, reason: str, log: str) -> None:
        mask = mask_for(self._project, cell)
        record, results = self._stored(cell)
        why = masked(CellRecord(cell.id, {}, status, reason), mask).reason or ""
        stored_log = self._endings.add_log(cell.id, "job", mask.text(log)) if log else None
        self._endings.add(
            replace(record, status=status, reason=why, log=stored_log),
            *(replace(result, message=why) for result in results if result.pending),
        )

    def _stored(self, cell: Cell) -> tuple[CellRecord, list[Result]]:
        run = self.read()
        record = [one for one in run.cells if one.id == cell.id][-1]
        return record, [result for result in run.results if result.cell == cell.id]


def _may_exist_only_on_nodes(cell: Cell) -> bool:
    return bool(cell.get("interpreter") or cell.modules)


def _torch_of(cell: Cell) -> tuple[str, str]:
    return cell.get("torch") or "", builds.build_tag(cell) or ""


def _read_end(output: Path) -> str:
    with contextlib.suppress(OSError):
        text = output.read_text(encoding="utf-8", errors="replace")
        return text if len(text) <= LONGEST_LOG else text[-LONGEST_LOG:].partition("\n")[2]
    return ""
