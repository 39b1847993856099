"""A started cell: takes turns on the host's cores for each job, and checks its GPU after a bad end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from repromatrix.errors import CellError
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.link import Link, Message
from repromatrix.run.cell.provision import Provisioned
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.util.threads import Slots

PROBE_SECONDS = 300
PROBE = {"kind": "probe", "fork": True, "timeout": PROBE_SECONDS, "memory": 2**62}
PYTEST_START_SECONDS = 1  # pytest's own start is not the repro's time


class Session:
    def __init__(self, link: Link, ready: Provisioned, setup: Message, slots: Slots, *, xdist: bool) -> None:
        self.ready = ready
        self.uses_xdist = xdist and ready.has_xdist
        self._link = link
        self._slots = slots
        self._limits = setup["jobs"]
        self.width = 1 if self._limits["gpus"] else slots.count  # repros at once
        self._start_seconds = 0.0
        self._wedged: str | None = None

    def observe(self) -> dict[str, Any]:
        ended = self._run(PROBE)
        if "observation" not in ended:
            how = verdicts.judge(ended, "script", PROBE_SECONDS, 0)
            raise CellError(
                f"the stack could not be observed: importing torch or using the GPU ended in {how.message}", how.log
            )
        if not ended["forked"]:
            self._start_seconds = ended["seconds"]
        observed: dict[str, Any] = {**ended["observation"]["stack"], "prefixes": ended["observation"]["prefixes"]}
        return observed

    def _run(self, job: Message) -> Message:
        grace = PYTEST_START_SECONDS if job["kind"] in ("collect", "test") else 0
        with self._slots.take():
            return self._link.run(
                {"timeout": self._limits["timeout"] + grace, "start_seconds": self._start_seconds, **job}
            )

    def _judge(self, ended: Message, kind: str) -> Verdict:
        return verdicts.judge(ended, kind, self._limits["timeout"], self._limits["memory"])

    def attempt(self, job: Message) -> tuple[Verdict, Message]:
        """Also returns the supervisor's whole message."""
        if self._wedged:
            return Verdict("error", self._wedged), {}
        ended = self._run(job)
        verdict = self._judge(ended, job["kind"])
        if job["kind"] != "collect" or "collection" not in ended or ended["collection"]["runs"]:
            self._check_gpu_after(verdict, job["tests"][0])
        return verdict, ended

    def run_under_xdist(self, paths: Sequence[str], tests: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
        if self._wedged:
            return
        with self._slots.take(most=min(self.width, len(tests))) as workers:
            job = {"kind": "xdist", "paths": paths, "tests": tests, "workers": workers, "fork": False}
            for ended in self._link.stream(job):
                if "test" in ended:
                    verdict = self._judge(ended, "test")
                    yield (
                        ended["test"],
                        replace(verdict, outcome="error", message=self._wedged) if self._wedged else verdict,
                    )
                    self._check_gpu_after(verdict, ended["test"])

    def _check_gpu_after(self, verdict: Verdict, repro: str) -> None:
        if self._limits["gpus"] and verdict.outcome in ("crash", "timeout") and not self._wedged:
            ended = self._link.run(PROBE)
            trouble = (
                ended["observation"]["stack"].get("unusable") if "observation" in ended else "it no longer answers"
            )
            if trouble:
                self._wedged = f"the GPU was left wedged by {repro}: {trouble}"
