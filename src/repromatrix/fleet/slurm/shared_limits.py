"""Finds the job that alone exceeds a limit which jobs share, such as one that asks for more GPUs than a user may hold.

Slurm gives it the same reason as a job that only waits for others to end, so the QOS's own numbers decide.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from repromatrix.fleet.slurm import commands
from repromatrix.fleet.slurm.commands import Job, JobStatus

_KIND = "(?P<kind>Cpu|Mem|Node|GRES|Billing)(?:ory)?"  # in lower case, the start of the resource's name
# sacctmgr's name for each limit, and the reason that Slurm gives for it.
LIMITS = {
    "GrpTRES": re.compile(f"QOSGrp{_KIND}(?:Limit)?"),
    "MaxTRESPerUser": re.compile(f"QOSMax{_KIND}PerUser(?:Limit)?"),
    "MaxTRESPerAccount": re.compile(f"Max{_KIND}PerAccount"),
}
AMOUNT = re.compile(r"(?P<resource>[^=,]+)=(?P<number>\d+(?:\.\d+)?)(?P<unit>[KMGTP]?)")  # gres/gpu=2 or mem=1.50G
UNITS = ("", "K", "M", "G", "T", "P")


def exceeds_a_shared_limit(job: Job, status: JobStatus) -> bool:
    """Return False also if Slurm will not say, or the job could run in another partition or on another cluster."""
    named = limit_named_by(status.reason)
    if named is None or "," in status.partitions:
        return False
    field, kind = named
    siblings = commands.list_siblings(job.cluster)
    if siblings is None or job.id in siblings:
        return False
    partition_qos = commands.qos_of_partition(job.cluster, status.partitions)
    if partition_qos is None:
        return False
    limits = commands.qos_limits([status.qos, *partition_qos], field)
    return is_beyond(commands.request_of(job), limits, kind)


def limit_named_by(reason: str) -> tuple[str, str] | None:
    """Return sacctmgr's field, and the kind of resource. Only that kind counts, since another may not be enforced."""
    for field, pattern in LIMITS.items():
        if match := pattern.fullmatch(reason):
            return field, match["kind"].lower()
    return None


def is_beyond(request: str, limits: Sequence[str], kind: str) -> bool:
    """`limits` are those of the job's QOS and its partition's. Either may override the other, so the higher counts."""
    amounts = [_amounts(limit) for limit in limits]
    for resource, wanted in _amounts(request).items():
        ceilings = [amount[resource] for amount in amounts if resource in amount]
        if resource.startswith(kind) and ceilings and wanted > max(ceilings):
            return True
    return False


def _amounts(text: str) -> dict[str, float]:
    amounts = {}
    for match in AMOUNT.finditer(text):
        amounts[match["resource"]] = float(match["number"]) * 1024 ** UNITS.index(match["unit"])
    return amounts
