"""Submits one run's jobs, and follows them through Slurm's queue."""

from __future__ import annotations

import shlex
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from repromatrix.backends.protocol import Say
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.fleet.slurm import commands
from repromatrix.fleet.slurm.commands import JUST_SUBMITTED, Job, JobStatus
from repromatrix.fleet.slurm.reasons import WAITING_STATES, can_never_start, seconds_to_settle
from repromatrix.fleet.slurm.shared_limits import exceeds_a_shared_limit
from repromatrix.fleet.slurm.snapshot import NoAnswer, Snapshot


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


COMPLETING = "COMPLETING"
LOST = JobStatus(Ending.LOST.name)

QUEUE_IS_FULL = "MaxSubmitJob"
SILENCE_SECONDS = 1800  # a controller's restart must not cost the run
FOLLOW_SECONDS = 0.1
FASTEST_POLL_SECONDS = 0.5
SLOWEST_POLL_SECONDS = 30


@dataclass
class _Followed:
    """What is known of a job that has not ended."""

    heard_at: float
    status: JobStatus = JUST_SUBMITTED
    name: str | None = None  # as it was first listed, since a site may rename jobs


class Queue:
    """Any number of threads may use it, and they share one look at the queue at a time."""

    def __init__(self, cancelled: threading.Event, warn: Say) -> None:
        self._cancelled = cancelled
        self._warn = warn
        self._submitting = threading.Lock()
        self._polling = threading.Lock()
        self._jobs: dict[Job, _Followed] = {}
        now = time.monotonic()
        self._asked_at = now
        self._changed_at = now

    def require_a_node(self, options: Sequence[str]) -> None:
        """Raise CellUnavailable if no node could ever run such a job, which spares the cell's downloads."""
        if commands.has_no_node_now(options):
            # Only a real submission tells a node that does not exist from one that is drained.
            self._withdraw(self.submit([*options, "--begin=now+1hour"], commands.EMPTY_SCRIPT))

    def submit(self, options: Sequence[str], script: str) -> Job:
        """If the user's queue is full, wait for one of our other jobs to end."""
        while True:
            with self._submitting:
                if self._cancelled.is_set():
                    raise Cancelled
                job, errors = commands.submit(options, script)
                if job:
                    self._changed_at = time.monotonic()
                    self._jobs[job] = _Followed(heard_at=self._changed_at)
                    return job
            if commands.NOT_OFFERED.search(errors):
                raise CellUnavailable(f"Slurm has no node for it: {commands.complaint_in(errors)}")
            if QUEUE_IS_FULL not in errors or not self._jobs:
                raise CellError(f"sbatch refused the job: {commands.complaint_in(errors)}", errors)
            self._cancelled.wait(SLOWEST_POLL_SECONDS)

    def follow(self, job: Job, say: Say) -> Ending:
        """Wait for the job to end. If it can never start, cancel it and raise CellError."""
        last_news = None
        news_at = time.monotonic()
        while not self._cancelled.wait(FOLLOW_SECONDS):
            status = self._status(job)
            if status == LOST:
                self._withdraw(job)
                return Ending.LOST
            if status.state in Ending.__members__:
                del self._jobs[job]
                return Ending[status.state]
            news = _news(job, status)
            if news != last_news and status.state != COMPLETING:
                say(news)
                last_news = news
                news_at = time.monotonic()
                if status.state in WAITING_STATES and exceeds_a_shared_limit(job, status):
                    raise self._give_up(job, status)
            if can_never_start(status) and time.monotonic() - news_at >= seconds_to_settle(status):
                raise self._give_up(job, status)
        raise Cancelled

    def cancel_all(self) -> None:
        """Call it once `cancelled` is set."""
        with self._submitting:
            jobs = dict(self._jobs)
        self._cancel_or_warn(jobs)

    def _cancel_or_warn(self, jobs: dict[Job, _Followed]) -> None:
        if left_to_do := _cancel(jobs):
            self._warn(f"Slurm did not answer. Cancel the jobs yourself: {'; '.join(left_to_do)}")

    def _give_up(self, job: Job, status: JobStatus) -> CellError:
        self._withdraw(job)
        return CellError(
            f"Slurm job {job} could never start ({status.reason}), so it was withdrawn. "
            "Change its runner's partition, or sbatch's variables such as SBATCH_QOS and SBATCH_TIMELIMIT"
        )

    def _withdraw(self, job: Job) -> None:
        self._cancel_or_warn({job: self._jobs[job]})
        del self._jobs[job]

    def _status(self, job: Job) -> JobStatus:
        with self._polling:
            now = time.monotonic()
            if now - self._asked_at > self._poll_interval(now):
                self._poll()
            return self._jobs[job].status

    def _poll_interval(self, now: float) -> float:
        """The longer nothing happens, the less often the controller is asked."""
        tenth_of_the_lull = (now - self._changed_at) / 10
        return min(SLOWEST_POLL_SECONDS, max(FASTEST_POLL_SECONDS, tenth_of_the_lull))

    def _poll(self) -> None:
        jobs = dict(self._jobs)  # one that is submitted from now on may be missing from the snapshot
        snapshot = Snapshot()
        for job, followed in jobs.items():
            status = _current_status(job, followed, snapshot)
            if status != followed.status:
                followed.status = status
                self._changed_at = time.monotonic()
        self._asked_at = time.monotonic()  # a failure may have taken minutes


def _current_status(job: Job, followed: _Followed, snapshot: Snapshot) -> JobStatus:
    try:
        listed = _own_listing(job, followed, snapshot)
        status = snapshot.in_federation(job, listed) if listed else None
    except NoAnswer:
        is_given_up = time.monotonic() - followed.heard_at > SILENCE_SECONDS
        return LOST if is_given_up else followed.status
    followed.heard_at = time.monotonic()
    return status or LOST


def _own_listing(job: Job, followed: _Followed, snapshot: Snapshot) -> JobStatus | None:
    """Return None if the job is not listed, or its id has passed to another job."""
    listed = snapshot.as_listed(job)
    if listed is None:
        return None
    if followed.name is None:
        followed.name = listed.name
    return listed if listed.name == followed.name else None


def _cancel(jobs: dict[Job, _Followed]) -> list[str]:
    """Cancel those that are still listed as ours. Return a command for each cluster that did not answer."""
    by_cluster: defaultdict[str | None, list[Job]] = defaultdict(list)
    for job in jobs:
        by_cluster[job.cluster].append(job)

    snapshot = Snapshot()
    left_to_do = []
    for cluster, its_jobs in by_cluster.items():
        try:
            ours = [job for job in its_jobs if _own_listing(job, jobs[job], snapshot)]
        except NoAnswer:
            left_to_do.append(commands.cancel_command(cluster, its_jobs))
            continue
        if ours and not commands.cancel(cluster, ours):
            left_to_do.append(commands.cancel_command(cluster, ours))
    return [shlex.join(command) for command in left_to_do]


def _news(job: Job, status: JobStatus) -> str:
    news = f"job {job} is {status.state.lower()}"
    if status.state in WAITING_STATES and status.reason != JUST_SUBMITTED.reason:
        news += f" ({status.reason})"
    return news
