"""One execution of a repro, seen from outside: its output, its time, its memory, and what it said of itself."""

from __future__ import annotations

import math
import os
import re
import time
from typing import TYPE_CHECKING, TypedDict

from ..channel import EventKind
from ..mirror import copy_of_project
from ..system import processes
from ..system.inspection import request_stack, uses_gpu
from ..wire import Collection, Finding, Listing, Observation, Outcome, OwnTests, Report, StopReason, Value, Work
from .capped_log import CappedLog
from .ports import any_lingers, fixed_listening_ports

if TYPE_CHECKING:
    from ..messages import Ending, Event, Job

STACK_DUMP_SECONDS = 0.3
LONGEST_STRETCH = 5  # times the timeout, however busy the host
STUCK_SECONDS = 20  # past this, a killed process is held by the kernel, as on a wedged GPU
_GRAVITY = (Outcome.SKIP, Outcome.FAIL, Outcome.FLAKY, Outcome.CRASH, Outcome.ERROR)  # of evidence, the least first
_WAY_OUT_OF_PROJECT = re.compile(r"(?<![\w./\\])(\.\.[/\\]){3,}")  # the ../../../ of ../../../home/me/bug.py


class Details(TypedDict, total=False):
    """The parts of a `Report` that come from the job's events."""

    began: bool
    abandoned: bool
    code: int
    finding: Finding
    evidence: Finding
    session: Finding
    threads: int
    unprotected: list[str]
    why_unforkable: str
    observation: Observation
    listing: Listing
    own_tests: OwnTests
    collection: Collection
    selected: int
    pytest_status: int
    values: dict[str, Value]
    work: Work


class Attempt:
    def __init__(self, job: Job, timeout: float) -> None:
        self.log = CappedLog()
        self.details: Details = {}
        self.stopped: StopReason | None = None
        self.used_gpu = False
        self._job = job
        self._timeout = timeout
        self._pid = 0
        self._ranks: list[int] = []
        self._ports: set[int] = set()
        self._began_at = time.monotonic()
        self._clock_started_at = self._began_at
        self._waited_before = 0.0
        self._stopped_at = math.inf
        self._kill_at = math.inf

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began_at

    @property
    def is_stuck(self) -> bool:
        """Whether it was stopped so long ago that it will never end."""
        return time.monotonic() - self._stopped_at > STUCK_SECONDS

    @property
    def went_well(self) -> bool:
        finding = self.details.get("finding")
        if finding is None or self.stopped or self.details.get("code") or "evidence" in self.details:
            return False
        return finding["outcome"] in (Outcome.PASS, Outcome.SKIP) or finding.get("xfail", False)

    def begin(self, pid: int) -> None:
        self._pid = pid
        self._began_at = time.monotonic()
        self.restart_clock()

    def restart_clock(self) -> None:
        """Give it its whole time limit again."""
        self._clock_started_at = time.monotonic()
        self._waited_before = processes.seconds_without_a_core([self._pid])

    def note(self, event: Event) -> None:
        """Keep what an event says. Of each kind the first counts, since a repro's forks and ranks may send it again."""
        details = self.details
        if event["kind"] == EventKind.PYTHON_BEGAN:
            details["began"] = True
            self._pid = event["pid"]
        elif event["kind"] == EventKind.RANK_STARTED:
            self._ranks.append(event["pid"])
        elif event["kind"] == EventKind.PORT_BOUND:
            self._ports.add(event["port"])
        elif event["kind"] == EventKind.OBSERVED:
            details.setdefault("observation", event["observation"])
        elif event["kind"] == EventKind.LISTED:
            details.setdefault("listing", event["listing"])
        elif event["kind"] == EventKind.COLLECTED:
            details.setdefault("collection", event["collection"])
        elif event["kind"] == EventKind.SELECTED:
            details.setdefault("selected", event["count"])
        elif event["kind"] == EventKind.CONCLUDED:
            details.setdefault("finding", event["finding"])
        elif event["kind"] == EventKind.OWN_TESTS_SEEN:
            details.setdefault("own_tests", event["own_tests"])
        elif event["kind"] == EventKind.SESSION_FAILED:
            details.setdefault("session", event["finding"])
        elif event["kind"] == EventKind.PYTEST_RETURNED:
            details.setdefault("pytest_status", event["status"])
        elif event["kind"] == EventKind.UNFORKABLE:
            details["why_unforkable"] = event["reason"]
        elif event["kind"] == EventKind.RECORDED:
            details.setdefault("values", {})[event["name"]] = event["value"]
        elif event["kind"] == EventKind.WORKED:
            self._note_work(event["work"])
        elif event["kind"] == EventKind.ENDING:
            self._note_ending(event)

    def _note_work(self, work: Work) -> None:
        """Of several ranks, the slowest and the largest count."""
        earlier = self.details.get("work", work)
        self.details["work"] = {
            "seconds": max(earlier["seconds"], work["seconds"]),
            "host_bytes": max(earlier["host_bytes"], work["host_bytes"]),
            "gpu_bytes": max(earlier["gpu_bytes"], work["gpu_bytes"]),
            "has_children": earlier["has_children"] or work["has_children"],
        }

    def _note_ending(self, event: Ending) -> None:
        self.used_gpu = self.used_gpu or event["used_gpu"]
        if event["threads"]:
            self.details["threads"] = event["threads"]
        if event["evidence"]:
            self._note_evidence(event["evidence"])

    def _note_evidence(self, evidence: Finding) -> None:
        """Keep the gravest, with the other failures' messages, so that a known issue cannot hide those."""
        findings = [self.details.get("evidence", evidence), evidence]
        shown = max(findings, key=lambda finding: _GRAVITY.index(finding["outcome"])).copy()
        messages = []
        for finding in findings:
            if finding["outcome"] != Outcome.SKIP:
                messages += [finding["message"], *finding.get("also", ())]
        further = [message for message in dict.fromkeys(messages) if message != shown["message"]]
        if further and not self._job["ranks"]:  # the other ranks mostly complain that they lost the first
            shown["also"] = further
        self.details["evidence"] = shown

    def exited(self, code: int, peak_memory: int) -> None:
        self.details["code"] = processes.status_of(code, self.log.text)
        if peak_memory > self._job["memory"] and not self.stopped:  # it passed its limit between two ticks
            self.stopped = StopReason.MEMORY

    def enforce(self, tree: list[int], *, look_for_gpu: bool = True) -> None:
        """Hold the repro's processes to both limits, and note the GPU and the ports that they use."""
        if look_for_gpu and self._job["gpus"] and not self.used_gpu:
            self.used_gpu = any(uses_gpu(pid) for pid in tree)
        self._ports |= fixed_listening_ports(tree)
        if not self.stopped and processes.holds_more_than(tree, self._job["memory"]):
            self._stop(StopReason.MEMORY, grace_seconds=-math.inf)
        self.enforce_time(tree)

    def enforce_time(self, tree: list[int]) -> None:
        """Ask a repro that is out of time for its stack, and kill it at a later call."""
        if time.monotonic() > self._kill_at:
            processes.kill(tree)
        elif not self.stopped and self._is_out_of_time(tree):
            self._stop(StopReason.TIMEOUT, grace_seconds=STACK_DUMP_SECONDS)
            self.log.add(b"\n[repromatrix: out of time; the stack follows]\n")
            live_ranks = [pid for pid in self._ranks if pid in tree]
            for pid in live_ranks or [self._pid]:
                request_stack(pid)

    def _stop(self, reason: StopReason, grace_seconds: float) -> None:
        self.stopped = reason
        self._stopped_at = time.monotonic()
        self._kill_at = self._stopped_at + grace_seconds

    def _is_out_of_time(self, tree: list[int]) -> bool:
        """Whether the time is up. Waiting for a core on a busy host does not count."""
        seconds = time.monotonic() - self._clock_started_at
        if seconds <= self._timeout:
            return False
        waited = processes.seconds_without_a_core(tree) - self._waited_before
        return seconds > min(self._timeout + waited, self._timeout * LONGEST_STRETCH)

    def report(self) -> Report:
        return {
            **self.details,  # type: ignore[typeddict-item]  # mypy wants every optional key in it
            "job": self._job["id"],
            "stopped": self.stopped,
            "used_gpu": self.used_gpu,
            "seconds": self.seconds,
            "ports": sorted(self._ports),
            "ports_linger": any_lingers(self._ports),
            "log": _with_absolute_paths(self.log.text(), copy_of_project(self._job)),
        }


def _with_absolute_paths(log: str, working_folder: str) -> str:
    """Rewrite the paths that pytest gives from the working folder, which the host's masking would not recognise."""

    def resolve(way_out: re.Match[str]) -> str:
        return os.path.join(os.path.normpath(f"{working_folder}/{way_out[0]}"), "")

    return _WAY_OUT_OF_PROJECT.sub(resolve, log)
