"""Slurm's own commands, and what they print. `sacct` is not among them, since many clusters have no accounting."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.util.commands import log_command

COMMAND_SECONDS = 120
LONGEST_COMPLAINT = 400
# These would change what a command prints, or make it wait.
DROPPED_VARIABLES = re.compile(
    r"SQUEUE_|SINFO_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX)$|\w+_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$"
)
NOT_OFFERED = re.compile(r"invalid generic resource|node configuration is not available", re.IGNORECASE)
COMPLAINT_PREFIX = re.compile(r"^(sbatch|error|allocation failure|: )+")
TIME_LIMIT = re.compile(r"(?:(?P<days>\d+)-)?(?:(?P<hours>\d+):)?(?P<minutes>\d+):\d+")  # not "infinite"
PARTITION_QOS = re.compile(r" QoS=(\S+)")
NO_SIBLINGS = "NA"
EMPTY_SCRIPT = "#!/bin/sh\n"


@dataclass(frozen=True, eq=False)
class Job:
    """One submission. Its id means nothing on another cluster, and a controller that lost its state uses it again."""

    id: str
    cluster: str | None  # None is the one that Slurm's commands use by default

    def __str__(self) -> str:
        return f"{self.id} on {self.cluster}" if self.cluster else self.id


class JobStatus(NamedTuple):
    state: str  # Slurm has many; those in `queue.Ending` are final
    reason: str = "None"
    partitions: str = ""  # separated by commas
    qos: str = ""
    name: str = ""


STATUS_FORMAT = "%i\t%T\t%r\t%P\t%q\t%j"  # the id, and then the fields of JobStatus
JUST_SUBMITTED = JobStatus("PENDING")


def require_slurm() -> None:
    for name in ("sbatch", "squeue", "scancel"):
        if shutil.which(name) is None:
            raise InputError(f"--slurm needs {name}, which is not on PATH. Run this on the cluster's login node.")


def longest_minutes(partition: str | None) -> int | None:
    """Return the partition's time limit. A job that asks for more waits for ever."""
    if partition is None:
        partition = os.environ.get("SBATCH_PARTITION", "")
    wanted = partition.split(",")
    clusters = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")  # in sbatch's order
    limits = []
    for line in _call(["sinfo", *_on(clusters), "--all", "--noheader", "--format=%P %l"]).stdout.splitlines():
        name, _, limit_text = line.strip().partition(" ")
        is_default = name.endswith("*")
        is_wanted = name.removesuffix("*") in wanted if partition else is_default
        limit = TIME_LIMIT.fullmatch(limit_text)
        if is_wanted and limit:
            hours = int(limit["days"] or 0) * 24 + int(limit["hours"] or 0)
            limits.append(hours * 60 + int(limit["minutes"]))
    return min(limits, default=None)


def has_no_node_now(options: Sequence[str]) -> bool:
    """Whether a trial finds no node for such a job. It finds none either if those that fit are down or drained."""
    done = _call(["sbatch", "--test-only", *options], script=EMPTY_SCRIPT)
    return bool(done.returncode and NOT_OFFERED.search(done.stderr))


def submit(options: Sequence[str], script: str) -> tuple[Job | None, str]:
    """Return the new job, or None, and what sbatch wrote to standard error.

    Variables, the user's defaults file and the site's filters can all choose a cluster, so only sbatch knows which.
    """
    done = _call(["sbatch", "--parsable", *options], script=script)
    if not done.returncode:
        for line in done.stdout.splitlines():
            job_id, _, cluster = line.strip().partition(";")
            if job_id.isdecimal():
                return Job(job_id, cluster or None), done.stderr
    return None, done.stderr


def list_jobs(cluster: str | None) -> dict[str, JobStatus] | None:
    """Return this user's jobs by id, or None if the controller does not answer."""
    done = _squeue(cluster, f"--format={STATUS_FORMAT}")
    if done.returncode:
        return None
    field_count = len(JobStatus._fields)
    jobs = {}
    for line in done.stdout.splitlines():
        job_id, *fields = line.split("\t", field_count)
        if len(fields) == field_count:
            jobs[job_id] = JobStatus(*fields)
    return jobs


def list_siblings(cluster: str | None) -> dict[str, list[str]] | None:
    """Return the clusters that have a copy of each federated job, or None if the controller does not answer."""
    done = _squeue(cluster, "--Format=JobID:30,SiblingsActive:2000")  # the numbers are widths
    if done.returncode:
        return None
    siblings = {}
    for line in done.stdout.splitlines():
        job_id, _, names = line.strip().partition(" ")
        if names.strip() not in ("", NO_SIBLINGS):
            siblings[job_id] = names.strip().split(",")
    return siblings


def request_of(job: Job) -> str:
    """Return what a pending job asks for, such as `cpu=1,gres/gpu=2`. It is empty if Slurm does not say."""
    for line in _squeue(job.cluster, "--Format=JobID:30,tres-alloc:2000").stdout.splitlines():
        job_id, _, request = line.strip().partition(" ")
        if job_id == job.id:
            return request.strip()
    return ""


def qos_of_partition(cluster: str | None, partition: str) -> list[str] | None:
    """Return the partition's own QOS in a list, which is empty if it has none. None means that Slurm does not say."""
    done = _call(["scontrol", *_on(cluster), "--all", "--oneliner", "show", "partition", partition])
    match = PARTITION_QOS.search(done.stdout)
    if match is None:
        return None
    return [] if match[1] == "N/A" else [match[1]]


def qos_limits(names: Sequence[str], field: str) -> list[str]:
    """Return one limit of each QOS, such as `cpu=8,gres/gpu=2`, or nothing unless Slurm describes them all."""
    query = ["show", "qos", f"name={','.join(names)}", f"format=Name,{field}"]
    rows = _call(["sacctmgr", "--noheader", "--parsable2", *query]).stdout.splitlines()
    limits = [row.partition("|")[2] for row in rows]
    return limits if len(limits) == len(set(names)) else []


def _squeue(cluster: str | None, format_option: str) -> subprocess.CompletedProcess[str]:
    # Not --jobs, which is an error once Slurm has forgotten the only job named.
    selection = ["--all", f"--user={os.getuid()}", "--states=all"]
    return _call(["squeue", *(_on(cluster) or ["--local"]), *selection, "--noheader", format_option])


def cancel_command(cluster: str | None, jobs: Sequence[Job]) -> list[str]:
    return ["scancel", *_on(cluster), *(job.id for job in jobs)]


def cancel(cluster: str | None, jobs: Sequence[Job]) -> bool:
    """Return whether Slurm took the request."""
    program, *arguments = cancel_command(cluster, jobs)
    return _call([program, "--quiet", *arguments]).returncode == 0


def _on(clusters: str | None) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


def complaint_in(errors: str) -> str:
    lines = [COMPLAINT_PREFIX.sub("", line) for line in errors.strip().splitlines()]
    return "; ".join(lines)[:LONGEST_COMPLAINT] or "it gave no reason"


def _call(command: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
    log_command(command)
    environ = {name: value for name, value in os.environ.items() if not DROPPED_VARIABLES.match(name)}
    if command[0] != "sbatch":  # the others are told their cluster, and must not fail because another is down
        environ.pop("SLURM_CLUSTERS", None)
    try:
        return subprocess.run(
            command,
            input=script,
            capture_output=True,
            env=environ,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=COMMAND_SECONDS,
            start_new_session=True,  # a Ctrl-C that killed sbatch could leave a job whose id we never learn
        )
    except (subprocess.TimeoutExpired, OSError):
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} gave no answer")
