"""Slurm's own commands. `sacct` is not among them: many clusters have no accounting."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Sequence

from repromatrix.errors import Cancelled, CellError, CellUnavailable, InputError

LOST = "LOST"  # ours: squeue no longer lists the job
ENDINGS = {
    "COMPLETED": "ended",
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was preempted",
    "TIMEOUT": "ran out of time",
    "DEADLINE": "missed its deadline",
    "OUT_OF_MEMORY": "ran out of memory",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "lost its node",
    "FAILED": "failed",
    LOST: "was lost",
}
NOT_OFFERED = re.compile(r"(?i)invalid generic resource|node configuration is not available")
QUEUE_IS_FULL = re.compile(r"MaxSubmitJob")
NEVER_STARTS = re.compile(r"PartitionTimeLimit|Max\w+Per(Job|Node)|launch failed")
# These would change what a command prints, or make it wait.
DROPPED = re.compile(r"SQUEUE_|SINFO_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX)$|\w+_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$")
COMMAND_SECONDS = 120
SILENCE_SECONDS = 1800  # a controller's restart must not cost the run
FASTEST_POLL, SLOWEST_POLL = 0.5, 30


def require_slurm() -> None:
    for name in ("sbatch", "squeue", "scancel"):
        if shutil.which(name) is None:
            raise InputError(f"--slurm needs {name}, which is not on PATH. Run this on the cluster's login node.")


class Queue:
    """The jobs of one run. Any number of threads share one `squeue` at a time."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._cancelled = cancelled
        self._submitting = threading.Lock()
        self._polling = threading.Lock()
        self._live: dict[str, float] = {}  # job: when it was submitted
        self._listed: dict[str, tuple[str, str]] = {}  # job: its state and reason
        self._asked = self._answered = self._changed = time.monotonic()
        self._environ = {name: value for name, value in os.environ.items() if not DROPPED.match(name)}

    def longest_minutes(self, partition: str | None) -> int | None:
        """A job that asks for more than its partition allows waits for ever."""
        wanted = (os.environ.get("SBATCH_PARTITION", "") if partition is None else partition).split(",")
        limits = []
        for line in self._call("sinfo", "--all", "--noheader", "--format=%P %l").stdout.splitlines():
            found = re.fullmatch(r"(\S+?)(\*?) (?:(\d+)-)?(?:(\d+):)?(\d+):\d+", line.strip())
            if found and (found[1] in wanted or (wanted == [""] and found[2])):
                limits.append((int(found[3] or 0) * 24 + int(found[4] or 0)) * 60 + int(found[5]))
        return min(limits, default=None)

    def check(self, options: Sequence[str]) -> None:
        """Spares the downloads of a cell that no node could run."""
        done = self._call("sbatch", "--test-only", *options, script="#!/bin/sh\n")
        if done.returncode and NOT_OFFERED.search(done.stderr):
            raise CellUnavailable(f"Slurm has no node for it: {_complaint(done)}")

    def submit(self, options: Sequence[str], script: str) -> str:
        while True:
            with self._submitting:
                if self._cancelled.is_set():
                    raise Cancelled
                done = self._call("sbatch", "--parsable", *options, script=script)
                if not done.returncode and (job := re.search(r"(?m)^\d+(?=;|$)", done.stdout)):
                    self._changed = self._live[job[0]] = time.monotonic()
                    return job[0]
            if not (QUEUE_IS_FULL.search(done.stderr) and self._live):
                raise CellError(f"sbatch refused the job: {_complaint(done)}", done.stderr)
            self._cancelled.wait(SLOWEST_POLL)

    def follow(self, job: str, say: Callable[[str], None]) -> str:
        """Returns one of ENDINGS. Raises CellError, having cancelled it, for a job that can never start."""
        said = None
        while not self._cancelled.wait(0.1):
            state, reason = self._state(job)
            if state in ENDINGS:
                self._forget(job, cancel=state == LOST)
                return state
            if state == "PENDING" and NEVER_STARTS.search(reason):
                self._forget(job, cancel=True)
                raise CellError(f"Slurm job {job} could never start ({reason}), so it was withdrawn")
            news = f"job {job} is {state.lower()}" + (f" ({reason})" if state == "PENDING" and reason != "None" else "")
            if news != said and state != "COMPLETING":
                say(said := news)
        raise Cancelled

    def cancel_all(self) -> list[str]:
        """Call it once `cancelled` is set. Returns the jobs that could not be cancelled."""
        with self._submitting:
            jobs = list(self._live)
        return jobs if jobs and self._call("scancel", "--quiet", *jobs).returncode else []

    def _forget(self, job: str, *, cancel: bool) -> None:
        if cancel:
            self._call("scancel", "--quiet", job)
        del self._live[job]

    def _state(self, job: str) -> tuple[str, str]:
        with self._polling:
            now = time.monotonic()
            # The longer nothing happens, the less often the controller is asked.
            if now - self._asked > min(SLOWEST_POLL, max(FASTEST_POLL, (now - self._changed) / 10)):
                self._poll(now)
            if now - self._answered > SILENCE_SECONDS and self._asked > self._answered:
                return LOST, ""
            return self._listed.get(job, (LOST, "") if self._answered > self._live[job] else ("PENDING", "None"))

    def _poll(self, now: float) -> None:
        # Not --jobs, which is an error once Slurm has forgotten the only job named.
        done = self._call("squeue", "--all", "--noheader", f"--user={os.getuid()}", "--states=all", "--format=%i %T %r")
        self._asked = time.monotonic() if done.returncode else now
        if not done.returncode:
            rows = re.findall(r"(?m)^(\d+) (\w+) (.*)$", done.stdout)
            listed = {job: (state, reason) for job, state, reason in rows if job in self._live}
            self._changed = self._changed if listed == self._listed else now
            self._listed, self._answered = listed, now

    def _call(self, *command: str, script: str = "") -> subprocess.CompletedProcess[str]:
        # In a session of its own: a Ctrl-C that killed sbatch could leave a job whose id we never learn.
        with contextlib.suppress(subprocess.TimeoutExpired, FileNotFoundError):
            return subprocess.run(
                command,
                input=script,
                capture_output=True,
                env=self._environ,
                encoding="utf-8",
                errors="surrogateescape",
                timeout=COMMAND_SECONDS,
                start_new_session=True,
            )
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} gave no answer")


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    lines = (re.sub(r"^(sbatch|error|allocation failure|: )+", "", line) for line in done.stderr.strip().splitlines())
    return "; ".join(lines)[:400] or "it gave no reason"
