"""Follows one job from its start to the report that tells the host how it ended."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import time
from typing import TYPE_CHECKING, TypedDict

from .. import processes
from ..channel import EVENTS_PIPE, OUTPUT_PIPE, READ_BYTES, STDOUT, EventKind, Reader, send
from ..wire import Collection, Finding, Observation, Report, Request, StopReason
from .attempt import Attempt
from .zygote_handle import ZygoteHandle

if TYPE_CHECKING:
    from ..messages import Event, Job, JobExited

READS_PER_TURN = 32  # a flood of output must not starve the other jobs
STUCK_SECONDS = 20  # past this, a killed process is held by the kernel, as on a wedged GPU


class _Details(TypedDict, total=False):
    """The parts of a `Report` that come from the job's events."""

    began: bool
    code: int
    finding: Finding
    observation: Observation
    collection: Collection
    selected: int
    pytest_status: int


class Watch:
    def __init__(self, request: Request, job: Job, zygote: ZygoteHandle | None, timeout: float) -> None:
        self.request = request
        self.job = job
        self.zygote = zygote  # None for a job in a new interpreter
        self.attempt = Attempt(job, timeout)
        self.keeper = 0  # its process id, once it has started
        self.why_abandoned: str | None = None  # set if the job must start again in a new interpreter
        self.ended = False
        self._events: Reader[Event] = Reader(self._open_pipe(EVENTS_PIPE))
        self._output = self._open_pipe(OUTPUT_PIPE)
        self._details: _Details = {}
        self._stopped_at: float | None = None

    @property
    def pipes(self) -> list[int]:
        return [self._output, self._events.descriptor]

    def _open_pipe(self, name: str) -> int:
        # For writing too, so that the pipe does not read as closed between one writer and the next.
        return os.open(os.path.join(self.job["folder"], name), os.O_RDWR | os.O_NONBLOCK)

    def read(self) -> None:
        for event in self._events.take():
            self._handle(event)
        with contextlib.suppress(BlockingIOError):
            for _ in range(READS_PER_TURN):
                self.attempt.log.add(os.read(self._output, READ_BYTES))

    def _handle(self, event: Event) -> None:
        if event["kind"] == EventKind.KEEPER_STARTED:
            self.keeper = event["pid"]
        elif event["kind"] == EventKind.JOB_STARTED:
            self.attempt.begin(event["pid"])
        elif event["kind"] == EventKind.GPU_USED:
            self.attempt.used_gpu = True
        elif event["kind"] == EventKind.FORK_ABANDONED:
            self.why_abandoned = event["reason"]
            processes.kill_below(self.keeper)
        elif event["kind"] == EventKind.JOB_EXITED:
            self._check_peak_memory(event)
            self._details["code"] = event["code"]
            self.ended = True
        else:
            self._keep_for_report(event)

    def _keep_for_report(self, event: Event) -> None:
        """Keep the first event of each kind. A repro's forks and xdist's workers may send it again."""
        if event["kind"] == EventKind.PYTHON_BEGAN:
            self._details["began"] = True
        elif event["kind"] == EventKind.OBSERVED:
            self._details.setdefault("observation", event["observation"])
        elif event["kind"] == EventKind.COLLECTED:
            self._details.setdefault("collection", event["collection"])
        elif event["kind"] == EventKind.SELECTED:
            self._details.setdefault("selected", event["count"])
        elif event["kind"] == EventKind.CONCLUDED:
            self._details.setdefault("finding", event["finding"])
        elif event["kind"] == EventKind.PYTEST_RETURNED:
            self._details.setdefault("pytest_status", event["status"])

    def _check_peak_memory(self, event: JobExited) -> None:
        """Catch a job that passed its limit between two ticks."""
        if event["peak_memory"] > self.job["memory"] and not self.attempt.stopped:
            self.attempt.stopped = StopReason.MEMORY

    def enforce(self, snapshot: processes.Snapshot) -> None:
        if not self.keeper or self.ended:
            return
        if not processes.is_running(self.keeper):
            self._end_without_keeper()
            return
        self._enforce_limits(snapshot)
        if self.attempt.stopped:
            self._await_exit()

    def _enforce_limits(self, snapshot: processes.Snapshot) -> None:
        self.attempt.enforce(snapshot.below(self.keeper))

    def _end_without_keeper(self) -> None:
        self.read()  # the keeper may have ended in good order a moment ago
        if not self.ended:
            self.attempt.stopped = StopReason.PARENT
            self.ended = True

    def _await_exit(self) -> None:
        """Let the keeper report a job that was stopped, but do not wait for ever."""
        processes.send_signal([self.keeper], signal.SIGCONT)  # the repro may have suspended it
        if self._stopped_at is None:
            self._stopped_at = time.monotonic()
        self.ended = time.monotonic() - self._stopped_at > STUCK_SECONDS

    def report(self) -> None:
        """Tell the host how the job ended."""
        self.read()
        report: Report = {
            **self.attempt.report(),
            **self._details,
            "forked": self.zygote is not None,
            "refreshed": self.request.get("refreshed"),
            "ended": True,
        }
        send(STDOUT, report)

    def close(self) -> None:
        for pipe in self.pipes:
            os.close(pipe)
        shutil.rmtree(self.job["folder"], ignore_errors=True)
