"""One look at the queues of the clusters that hold our jobs."""

from __future__ import annotations

import functools

from repromatrix.fleet.slurm import commands
from repromatrix.fleet.slurm.commands import JUST_SUBMITTED, Job, JobStatus
from repromatrix.fleet.slurm.reasons import WAITING_STATES, can_never_start

REVOKED = "REVOKED"  # in a federation: another cluster has the job


class NoAnswer(Exception):
    """A cluster's controller did not answer."""


class Snapshot:
    """Each cluster is asked once, when it is first needed. The methods raise NoAnswer if it does not answer."""

    def __init__(self) -> None:
        self._jobs_on = functools.cache(commands.list_jobs)
        self._siblings_on = functools.cache(commands.list_siblings)

    def as_listed(self, job: Job) -> JobStatus | None:
        """Return what the cluster that took the job says of its id."""
        return self._on_cluster(job.cluster, job)

    def in_federation(self, job: Job, listed: JobStatus) -> JobStatus | None:
        """Return the status of the job's most promising copy. In a federation, each cluster may have one."""
        if listed.state != REVOKED and not can_never_start(listed):
            return listed
        siblings = self._siblings_on(job.cluster)
        if siblings is None:
            raise NoAnswer
        clusters = siblings.get(job.id)
        if not clusters:
            return listed

        copies = [self._on_cluster(cluster, job) for cluster in clusters]
        if listed.state == REVOKED and not any(copies):
            return None
        # A copy that is missing or revoked is on its way, or has just lost to another. The next look will tell.
        statuses = [copy if copy and copy.state != REVOKED else JUST_SUBMITTED for copy in copies]
        return min(statuses, key=lambda status: (status.state in WAITING_STATES, can_never_start(status)))

    def _on_cluster(self, cluster: str | None, job: Job) -> JobStatus | None:
        jobs = self._jobs_on(cluster)
        if jobs is None:
            raise NoAnswer
        return jobs.get(job.id)
