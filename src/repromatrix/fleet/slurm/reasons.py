"""Tells a job that can never start from one that only waits, by the reason that squeue gives.

The names are those of Slurm's `job_state_reason.c`. Where the controller has a sentence for a job, squeue prints that
instead. A reason that is not listed here is waited for, unless `shared_limits` finds that to be in vain.
"""

from __future__ import annotations

import re

from repromatrix.fleet.slurm.commands import JobStatus

WAITING_STATES = ("PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD")
NO_QOS = "(null)"
SCHEDULER_PASS_SECONDS = 15

# These hold wherever the job might run. For most of them Slurm has stopped considering it.
_GIVEN_UP = (
    "BadConstraints",
    "BurstBufferOperation",
    "DependencyNeverSatisfied",
    "InvalidQOS",
    "JobHoldMaxRequeue",
    "Reservation(Deleted|Invalid)",
    "Reservation .+ (was deleted|is invalid)",
    "(launch|user env retrieval) fail.* requeued held",
)
# These are the rules of one partition, or of the QOS or association that applies in it.
_AGAINST_THE_RULES = (
    "Partition(Config|NodeLimit|TimeLimit)",
    "MaxMemPerLimit",
    r"(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?",
    r"QOSMin\w+",
    "(Account|QOS)NotAllowed",
    "Job's (account|QOS) not (known|permitted).*",
    r"uid \d+ not in group permitted.*",
)


def can_never_start(status: JobStatus) -> bool:
    if status.state not in WAITING_STATES:
        return False
    if status.reason == "InvalidAccount":
        # Without accounting no job has a QOS. There the reason only means that Slurm could not list accounts.
        return status.qos != NO_QOS
    if _is_among(_GIVEN_UP, status.reason):
        return True
    # Of several partitions, the reason is that of the last one tried. Another may only be busy or drained.
    has_one_partition = "," not in status.partitions
    return has_one_partition and _is_among(_AGAINST_THE_RULES, status.reason)


def seconds_to_settle(status: JobStatus) -> float:
    """Return how long a reason must stand before it is believed.

    A new job gets PartitionConfig for almost any obstacle, even one that passes, until the scheduler has seen it.
    """
    return SCHEDULER_PASS_SECONDS if status.reason == "PartitionConfig" else 0


def _is_among(patterns: tuple[str, ...], reason: str) -> bool:
    return any(re.fullmatch(pattern, reason) for pattern in patterns)
