"""Sends jobs to a started cell. Each waits its turn on the host's cores, and the GPU is checked after a bad end."""

from __future__ import annotations

import copy
import errno
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repromatrix.errors import CellError
from repromatrix.incell.wire import Artifact, JobKind, Listing, Observation, Outcome, Report, Request, Setup
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.link import Link
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.util.threads import Slots

log = logging.getLogger(__name__)

PROBE_SECONDS = 300
UNLIMITED_MEMORY = 2**62
PROBE = Request(kind=JobKind.PROBE, fork=True, timeout=PROBE_SECONDS, memory=UNLIMITED_MEMORY)
PYTEST_START_SECONDS = 1  # pytest's own start is not the repro's time
LEAST_LISTING_SECONDS = 60  # `timeout` is for repros, and a large suite's conftests may take longer

RAN_ALONE = "[repromatrix: run again alone, because another repro may have held its port]\n"
LONGEST_LINGER_SECONDS = 70  # Linux keeps a closed connection's port for a minute
LINGER_POLL_SECONDS = 10
_ADDRESS_IN_USE = (os.strerror(errno.EADDRINUSE).lower(), "eaddrinuse", "winerror 10048", "error: 10048")


@dataclass(frozen=True)
class Ending:
    """How a job ended, or one of the tests in it."""

    verdict: Verdict
    report: Report

    @classmethod
    def without_job(cls, verdict: Verdict) -> Ending:
        return cls(verdict, Report(job=-1, stopped=None, used_gpu=False, seconds=0, log=""))


def _never() -> bool:
    return False


class CellClient:
    def __init__(self, link: Link, setup: Setup, slots: Slots, cancelled: threading.Event) -> None:
        self._link = link
        self._defaults = setup["jobs"]
        self._pytest_args = self._defaults["pytest_args"]
        self._slots = slots
        self._cancelled = cancelled
        self._start_seconds = 0.0
        self._copies: dict[str, str] = {}
        self._listings: dict[Path, Listing | None] = {}
        self._why_gpu_is_wedged: str | None = None
        given_threads = setup["environ"].get("OMP_NUM_THREADS", "")
        self._given_threads = int(given_threads) if given_threads.isdecimal() else None
        self.gpus = self._defaults["gpus"]
        self.can_fork = link.can_fork
        self.repros_at_once = 1 if self.gpus else slots.count
        self.unprotected: list[str] = []  # the project's files that a repro could change
        self.on_artifacts: Callable[[Sequence[Artifact]], None] = lambda artifacts: None

    @property
    def idle_cores(self) -> int:
        """How many more jobs this cell could have run at once, all through the run so far."""
        return 0 if self.gpus else self._slots.count - self._slots.most_taken

    def with_pytest_args(self, arguments: Sequence[str]) -> CellClient:
        """Return a client of the same cell, whose jobs get these in place of the `pytest-args` setting."""
        other = copy.copy(self)
        other._pytest_args = list(arguments)
        other._listings = {}
        return other

    def observe(self) -> Observation:
        with self._slots.take():
            report = self._link.run(PROBE)
        if "observation" not in report:
            verdict = verdicts.judge(report, JobKind.SCRIPT, PROBE_SECONDS, UNLIMITED_MEMORY)
            reason = f"the stack could not be observed: importing torch or using the GPU ended in {verdict.message}"
            raise CellError(reason, verdict.log)
        if not report["forked"]:
            self._start_seconds = report["seconds"]
        self._copies = report["observation"]["copies"]
        self.unprotected = report.get("unprotected", [])
        return report["observation"]

    def list_files(self, target: Path) -> Listing | None:
        """Ask pytest, once, what it sees in a file or a folder. Return None if it cannot start."""
        if target not in self._listings:
            self._listings[target] = self._ask_for_listing(target)
        return self._listings[target]

    def _ask_for_listing(self, target: Path) -> Listing | None:
        timeout = max(self._defaults["timeout"], LEAST_LISTING_SECONDS)
        request = Request(
            kind=JobKind.FIND, fork=True, arguments=[str(target)], timeout=timeout, memory=UNLIMITED_MEMORY
        )
        with self._slots.take():
            return self._link.run(self._completed(request)).get("listing")

    def run(self, request: Request, name: str, *, alone: bool = False) -> list[Ending]:
        """Run a job, and again alone if it may have lost a port. The job's own ending is the last."""
        if not alone:
            with self._slots.take():
                endings = list(self._endings(request, name))
            if not any(map(self.may_have_clashed, endings)):
                return endings
        log.debug("running %s again alone: another repro may have held its port", name)
        return [_with_note(ending, RAN_ALONE) for ending in self._run_alone(request, name)]

    def stream(self, request: Request, name: str, must_stop: Callable[[], bool] = _never) -> Iterator[Ending]:
        """Run a job of many tests, and yield each one's ending as it comes.

        Under -x, a suite waits after each failure until the caller has dealt with it, and `must_stop` is asked.
        """
        most = min(self.repros_at_once, len(request["tests"])) if request["kind"] is JobKind.XDIST else 1
        with self._slots.take(most=most) as workers:
            yield from self._endings({**request, "workers": workers}, name, must_stop)

    def may_have_clashed(self, ending: Ending) -> bool:
        """Whether it may have met another repro on a fixed port."""
        report = ending.report
        if self._slots.count == 1 and not report.get("ports_linger"):
            return False
        has_failed_with_port = bool(report.get("ports")) and ending.verdict.outcome is not Outcome.PASS
        return has_failed_with_port or _found_address_in_use(ending)

    def _run_alone(self, request: Request, name: str) -> list[Ending]:
        deadline = time.monotonic() + LONGEST_LINGER_SECONDS
        while True:
            with self._slots.take_all():
                endings = list(self._endings(request, name))
            must_wait = any(ending.report.get("ports_linger") and _found_address_in_use(ending) for ending in endings)
            if not must_wait or time.monotonic() > deadline:
                return endings
            log.debug("%s waits for a closed connection to give up its port", name)
            self._cancelled.wait(LINGER_POLL_SECONDS)

    def _endings(self, request: Request, name: str, must_stop: Callable[[], bool] = _never) -> Iterator[Ending]:
        if self._why_gpu_is_wedged:
            yield Ending.without_job(Verdict(Outcome.ERROR, self._why_gpu_is_wedged))
            return
        for report in self._link.stream(self._completed(request)):
            self.on_artifacts(report.pop("artifacts", []))
            verdict = verdicts.judge(report, request["kind"], self._defaults["timeout"], self._defaults["memory"])
            verdict = replace(verdict, threads=verdict.threads or self._given_threads)
            if self._why_gpu_is_wedged:
                verdict = replace(verdict, outcome=Outcome.ERROR, message=self._why_gpu_is_wedged)
            verdict = verdicts.sampled(verdict, report, self._defaults["compared_by"])
            yield Ending(verdict, report)
            if report.get("wants_ruling"):
                self._link.rule_on(report, may_go_on=not must_stop())
            if report["stopped"] or report.get("code", 0) < 0:
                self._check_gpu_after(report.get("test", name))

    def _completed(self, request: Request) -> Request:
        timeout = self._defaults["timeout"]
        if request["kind"] not in (JobKind.SCRIPT, JobKind.XDIST):
            timeout += PYTEST_START_SECONDS
        return {
            "timeout": timeout,
            **request,
            "start_seconds": self._start_seconds,
            "copies": self._copies,
            "pytest_args": self._pytest_args,
        }

    def _check_gpu_after(self, repro: str) -> None:
        """Probe again after a crash or a timeout, so that no later repro is blamed for a GPU that this one broke."""
        if not self.gpus or self._why_gpu_is_wedged:
            return
        report = self._link.run(PROBE)
        trouble: str | None = "it no longer answers"
        if "observation" in report:
            trouble = report["observation"]["stack"].get("unusable")
        log.debug("the GPU after %s: %s", repro, trouble or "usable")
        if trouble:
            self._why_gpu_is_wedged = f"the GPU was left wedged by {repro}: {trouble}"


def _found_address_in_use(ending: Ending) -> bool:
    """Native code that fails to bind, such as torch's TCPStore, leaves no trace but the system's words."""
    output = f"{ending.verdict.message} {ending.verdict.log}".lower()
    return any(words in output for words in _ADDRESS_IN_USE)


def _with_note(ending: Ending, note: str) -> Ending:
    return replace(ending, verdict=replace(ending.verdict, log=note + ending.verdict.log))
