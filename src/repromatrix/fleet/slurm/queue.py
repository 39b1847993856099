"""Submits one run's jobs, and follows them through Slurm's queue."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Sequence
from enum import Enum

from repromatrix.backends.protocol import Say
from repromatrix.errors import Cancelled, CellError
from repromatrix.fleet.slurm import commands
from repromatrix.fleet.slurm.commands import JobStatus


class Ending(Enum):
    """Slurm's final states, by its own names. LOST is ours: squeue no longer lists the job."""

    COMPLETED = "ended"
    CANCELLED = "was cancelled"
    PREEMPTED = "was preempted"
    TIMEOUT = "ran out of time"
    DEADLINE = "missed its deadline"
    OUT_OF_MEMORY = "ran out of memory"
    NODE_FAIL = "lost its node"
    BOOT_FAIL = NODE_FAIL
    FAILED = "failed"
    LOST = "was lost"


PENDING = "PENDING"
COMPLETING = "COMPLETING"
NO_REASON = "None"
JUST_SUBMITTED = JobStatus(PENDING, NO_REASON)
LOST = JobStatus(Ending.LOST.name, NO_REASON)

QUEUE_IS_FULL = "MaxSubmitJob"
NEVER_STARTS = re.compile(r"PartitionTimeLimit|Max\w+Per(Job|Node)|launch failed")
SILENCE_SECONDS = 1800  # a controller's restart must not cost the run
FOLLOW_SECONDS = 0.1
FASTEST_POLL_SECONDS = 0.5
SLOWEST_POLL_SECONDS = 30


class Queue:
    """Any number of threads may use it, and they share one `squeue` at a time."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._cancelled = cancelled
        self._submitting = threading.Lock()
        self._polling = threading.Lock()
        self._submitted_at: dict[str, float] = {}  # the jobs that have not ended
        self._statuses: dict[str, JobStatus] = {}
        now = time.monotonic()
        self._asked_at = now
        self._answered_at = now
        self._changed_at = now

    def submit(self, options: Sequence[str], script: str) -> str:
        """Return the job's id. If the user's queue is full, wait for one of our other jobs to end."""
        while True:
            with self._submitting:
                if self._cancelled.is_set():
                    raise Cancelled
                job, errors = commands.submit(options, script)
                if job:
                    self._submitted_at[job] = self._changed_at = time.monotonic()
                    return job
            if QUEUE_IS_FULL not in errors or not self._submitted_at:
                raise CellError(f"sbatch refused the job: {commands.complaint_in(errors)}", errors)
            self._cancelled.wait(SLOWEST_POLL_SECONDS)

    def follow(self, job: str, say: Say) -> Ending:
        """Wait for the job to end. If it can never start, cancel it and raise CellError."""
        last_news = None
        while not self._cancelled.wait(FOLLOW_SECONDS):
            status = self._status(job)
            if status.state in Ending.__members__:
                ending = Ending[status.state]
                self._forget(job, cancel=ending is Ending.LOST)
                return ending
            if status.state == PENDING and NEVER_STARTS.search(status.reason):
                self._forget(job, cancel=True)
                raise CellError(f"Slurm job {job} could never start ({status.reason}), so it was withdrawn")
            news = _news(job, status)
            if news != last_news and status.state != COMPLETING:
                say(news)
                last_news = news
        raise Cancelled

    def cancel_all(self) -> list[str]:
        """Cancel every job, and return those that could not be cancelled. Call it once `cancelled` is set."""
        with self._submitting:
            jobs = list(self._submitted_at)
        if jobs and not commands.cancel(jobs):
            return jobs
        return []

    def _forget(self, job: str, *, cancel: bool) -> None:
        if cancel:
            commands.cancel([job])
        del self._submitted_at[job]

    def _status(self, job: str) -> JobStatus:
        with self._polling:
            now = time.monotonic()
            if now - self._asked_at > self._poll_interval(now):
                self._poll(now)
            last_poll_failed = self._asked_at > self._answered_at
            if last_poll_failed and now - self._answered_at > SILENCE_SECONDS:
                return LOST
            if job in self._statuses:
                return self._statuses[job]
            return LOST if self._answered_at > self._submitted_at[job] else JUST_SUBMITTED

    def _poll_interval(self, now: float) -> float:
        """The longer nothing happens, the less often the controller is asked."""
        tenth_of_the_lull = (now - self._changed_at) / 10
        return min(SLOWEST_POLL_SECONDS, max(FASTEST_POLL_SECONDS, tenth_of_the_lull))

    def _poll(self, now: float) -> None:
        listed = commands.list_jobs()
        if listed is None:
            self._asked_at = time.monotonic()  # the failure may have taken minutes
            return
        statuses = {job: status for job, status in listed.items() if job in self._submitted_at}
        if statuses != self._statuses:
            self._changed_at = now
        self._statuses = statuses
        self._asked_at = now
        self._answered_at = now


def _news(job: str, status: JobStatus) -> str:
    news = f"job {job} is {status.state.lower()}"
    if status.state == PENDING and status.reason != NO_REASON:
        news += f" ({status.reason})"
    return news
