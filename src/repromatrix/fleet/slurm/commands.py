"""Slurm's own commands, and what they print. `sacct` is not among them, since many clusters have no accounting."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from repromatrix.errors import CellUnavailable, InputError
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


class JobStatus(NamedTuple):
    state: str  # Slurm has many; those in `queue.Ending` are final
    reason: str


def require_slurm() -> None:
    for name in ("sbatch", "squeue", "scancel"):
        if shutil.which(name) is None:
            raise InputError(f"--slurm needs {name}, which is not on PATH. Run this on the cluster's login node.")


def longest_minutes(partition: str | None) -> int | None:
    """Return the partition's time limit. A job that asks for more waits for ever."""
    if partition is None:
        partition = os.environ.get("SBATCH_PARTITION", "")
    wanted = partition.split(",")
    limits = []
    for line in _call(["sinfo", "--all", "--noheader", "--format=%P %l"]).stdout.splitlines():
        name, _, limit_text = line.strip().partition(" ")
        is_default = name.endswith("*")
        is_wanted = name.removesuffix("*") in wanted if partition else is_default
        limit = TIME_LIMIT.fullmatch(limit_text)
        if is_wanted and limit:
            hours = int(limit["days"] or 0) * 24 + int(limit["hours"] or 0)
            limits.append(hours * 60 + int(limit["minutes"]))
    return min(limits, default=None)


def require_a_node(options: Sequence[str]) -> None:
    """Raise CellUnavailable if no node could run such a job, which spares the cell's downloads."""
    done = _call(["sbatch", "--test-only", *options], script="#!/bin/sh\n")
    if done.returncode and NOT_OFFERED.search(done.stderr):
        raise CellUnavailable(f"Slurm has no node for it: {complaint_in(done.stderr)}")


def submit(options: Sequence[str], script: str) -> tuple[str | None, str]:
    """Return the new job's id, or None, and what sbatch wrote to standard error."""
    done = _call(["sbatch", "--parsable", *options], script=script)
    if not done.returncode:
        for line in done.stdout.splitlines():
            job = line.partition(";")[0]  # JOB or JOB;CLUSTER
            if job.isdecimal():
                return job, done.stderr
    return None, done.stderr


def list_jobs() -> dict[str, JobStatus] | None:
    """Return this user's jobs by id, or None if the controller does not answer."""
    # Not --jobs, which is an error once Slurm has forgotten the only job named.
    done = _call(["squeue", "--all", "--noheader", f"--user={os.getuid()}", "--states=all", "--format=%i %T %r"])
    if done.returncode:
        return None
    jobs = {}
    for line in done.stdout.splitlines():
        job, _, rest = line.partition(" ")
        state, _, reason = rest.partition(" ")
        jobs[job] = JobStatus(state, reason)
    return jobs


def cancel(jobs: Sequence[str]) -> bool:
    """Return whether Slurm took the request."""
    return _call(["scancel", "--quiet", *jobs]).returncode == 0


def complaint_in(errors: str) -> str:
    lines = [COMPLAINT_PREFIX.sub("", line) for line in errors.strip().splitlines()]
    return "; ".join(lines)[:LONGEST_COMPLAINT] or "it gave no reason"


def _call(command: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
    log_command(command)
    environ = {name: value for name, value in os.environ.items() if not DROPPED_VARIABLES.match(name)}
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
    except (subprocess.TimeoutExpired, FileNotFoundError):
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} gave no answer")
