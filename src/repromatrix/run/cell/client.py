"""Sends jobs to a started cell. Each waits its turn on the host's cores, and the GPU is checked after a bad end."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repromatrix.errors import CellError
from repromatrix.incell.wire import JobDefaults, JobKind, Observation, Outcome, Report, Request
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.link import Link
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.util.threads import Slots

log = logging.getLogger(__name__)

PROBE_SECONDS = 300
UNLIMITED_MEMORY = 2**62
PROBE = Request(kind=JobKind.PROBE, fork=True, timeout=PROBE_SECONDS, memory=UNLIMITED_MEMORY)
PYTEST_START_SECONDS = 1  # pytest's own start is not the repro's time


class CellClient:
    def __init__(self, link: Link, defaults: JobDefaults, slots: Slots) -> None:
        self._link = link
        self._defaults = defaults
        self._slots = slots
        self._start_seconds = 0.0
        self._why_gpu_is_wedged: str | None = None
        self.repros_at_once = 1 if defaults["gpus"] else slots.count

    def observe(self) -> Observation:
        report = self._run(PROBE)
        if "observation" not in report:
            verdict = verdicts.judge(report, JobKind.SCRIPT, PROBE_SECONDS, UNLIMITED_MEMORY)
            reason = f"the stack could not be observed: importing torch or using the GPU ended in {verdict.message}"
            raise CellError(reason, verdict.log)
        if not report["forked"]:
            self._start_seconds = report["seconds"]
        return report["observation"]

    def attempt(self, request: Request) -> tuple[Verdict, Report | None]:
        """Run a script, a test or a collection. There is no report if it could not be started."""
        if self._why_gpu_is_wedged:
            return Verdict(Outcome.ERROR, self._why_gpu_is_wedged), None
        report = self._run(request)
        verdict = self._judge(report, request["kind"])
        only_listed_tests = "collection" in report and not report["collection"]["runs"]
        if not only_listed_tests:
            self._check_gpu_after(verdict, request["tests"][0])
        return verdict, report

    def run_under_xdist(self, paths: Sequence[str], tests: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
        """Yield each test with its verdict, as it ends."""
        if self._why_gpu_is_wedged:
            return
        with self._slots.take(most=min(self.repros_at_once, len(tests))) as workers:
            request = Request(kind=JobKind.XDIST, fork=False, paths=list(paths), tests=list(tests), workers=workers)
            for report in self._link.stream(request):
                if "test" not in report:
                    continue
                verdict = self._judge(report, JobKind.TEST)
                if self._why_gpu_is_wedged:
                    verdict = replace(verdict, outcome=Outcome.ERROR, message=self._why_gpu_is_wedged)
                yield report["test"], verdict
                self._check_gpu_after(verdict, report["test"])

    def _run(self, request: Request) -> Report:
        timeout = self._defaults["timeout"]
        if request["kind"] in (JobKind.COLLECT, JobKind.TEST):
            timeout += PYTEST_START_SECONDS
        request = request.copy()
        request.setdefault("timeout", timeout)
        request["start_seconds"] = self._start_seconds
        with self._slots.take():
            return self._link.run(request)

    def _judge(self, report: Report, kind: JobKind) -> Verdict:
        return verdicts.judge(report, kind, self._defaults["timeout"], self._defaults["memory"])

    def _check_gpu_after(self, verdict: Verdict, repro: str) -> None:
        """Probe again after a crash or a timeout, so that no later repro is blamed for a GPU that this one broke."""
        ended_badly = verdict.outcome in (Outcome.CRASH, Outcome.TIMEOUT)
        if not ended_badly or not self._defaults["gpus"] or self._why_gpu_is_wedged:
            return
        report = self._link.run(PROBE)
        trouble: str | None = "it no longer answers"
        if "observation" in report:
            trouble = report["observation"]["stack"].get("unusable")
        log.debug("the GPU after the %s of %s: %s", verdict.outcome, repro, trouble or "usable")
        if trouble:
            self._why_gpu_is_wedged = f"the GPU was left wedged by {repro}: {trouble}"
