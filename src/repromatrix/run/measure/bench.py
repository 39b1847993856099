"""What every step of measuring works with: the started cell, the recorder, and the results of the resumed run."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from repromatrix.envs.packages import installed_in, site_folder
from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.wire import CollectedTest, JobKind, Outcome, Read, Request
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.repros.repro import Repro, covers
from repromatrix.results.records import MEASURED
from repromatrix.run.cell.client import CellClient, Ending
from repromatrix.run.cell.provision import Provisioned
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import EarlierResults, ResultKey, Stamps
from repromatrix.run.selection import Selection

log = logging.getLogger(__name__)

Attempt = TypeVar("Attempt")


@dataclass(frozen=True)
class Candidate:
    """Other text to run in place of the repro's, as `shrink` does. The real file is not touched."""

    text: str
    timeout: float | None = None  # replaces the setting


@dataclass(frozen=True)
class Bench:
    client: CellClient
    provisioned: Provisioned
    recorder: Recorder
    earlier: EarlierResults
    stamps: Stamps
    repeat: int
    selection: Selection
    candidate: Candidate | None = None

    @property
    def cell_id(self) -> str:
        return self.recorder.record.id

    @property
    def at_once(self) -> int:
        return self.client.repros_at_once

    @property
    def has_stopped(self) -> bool:
        """Whether -x has ended this cell."""
        return self.selection.stops_at_failure and self.recorder.has_new_failure

    def stream(self, request: Request, name: str) -> Iterator[Ending]:
        """Run a job of many tests. Under -x, it ends once the caller has recorded a new failure."""
        return self.client.stream(request, name, must_stop=lambda: self.has_stopped)

    def admits(self, name: str) -> bool:
        return self.selection.admits(self.cell_id, self.recorder.stored_name(name))

    def select(self, repro: Repro, tests: Sequence[CollectedTest]) -> list[CollectedTest]:
        """Return the tests that were asked for, by their own or their stored names. Record an error for any other."""
        names = {test["id"]: (test["id"], self.recorder.stored_name(test["id"])) for test in tests}
        selected = [test for test in tests if any(map(repro.selects, names[test["id"]]))]

        selected_names = [name for test in selected for name in names[test["id"]]]
        missing = [case for case in repro.cases if not any(covers(case, name) for name in selected_names)]
        if self.selection.keyword:  # it may have deselected them
            missing = []
        self.recorder.expect(repro, missing)
        for case in missing:
            advice = did_you_mean(case, list(names))
            self.record(repro, case, Verdict(Outcome.ERROR, f"the file has no such test.{advice}"))
        return [test for test in selected if self.admits(test["id"])]

    def request(self, kind: JobKind, repro: Repro) -> Request:
        """Return the start of a request for a job on one file."""
        request = Request(kind=kind, fork=True, paths=[str(repro.path)])
        if self.repeat > 1 and kind is not JobKind.COLLECT:
            request["fork"] = False  # forks share an address layout and a hash seed, which hides much that is flaky
        if self.candidate:
            request["source"] = self.candidate.text
            if self.candidate.timeout:
                request["timeout"] = self.candidate.timeout
        if layer := self.provisioned.repro_layers.get(repro.id):
            packages = [f"{name} {version}" for name, version in installed_in(layer).items()]
            request["site_folders"] = [str(site_folder(layer))]
            request["fork"] = False
            request["refreshed"] = f"it has its own {', '.join(packages)}"
        return request

    def repeated(self, attempt: Callable[[], Attempt], verdict_of: Callable[[Attempt], Verdict]) -> list[Attempt]:
        """Do `attempt` as often as `--repeat` says, or until one measures nothing."""
        attempts = []
        for _ in range(self.repeat):
            attempts.append(attempt())
            if verdict_of(attempts[-1]).outcome not in MEASURED:
                break
        return attempts

    def unmet(self, needs: Sequence[str]) -> Verdict | None:
        """Return a skip if the observed stack lacks any of the needs."""
        unmet: list[str] = []
        for need in needs:
            try:
                unmet += parse_condition(need, any_field=True).unmet(self.recorder.fields)
            except InputError as error:
                return Verdict(Outcome.ERROR, f"its needs cannot be read: {error}")
        if not unmet:
            return None
        return Verdict(Outcome.SKIP, f"needs {', '.join(dict.fromkeys(unmet))}")

    def keep_earlier(self, repro: Repro, name: str) -> bool:
        """Store the resumed run's result, and return whether it has one that still holds."""
        return self.keep_all_earlier({name: repro})

    def keep_all_earlier(self, repros_by_name: Mapping[str, Repro]) -> bool:
        """Store the resumed run's results if every one of them still holds, and return whether they do."""
        kept = {}
        for name, repro in repros_by_name.items():
            found = self.earlier.find(self.key(repro, name), self.stamps)
            if found is None:
                return False
            kept[name] = found
        for name, (result, result_log) in kept.items():
            log.debug("[%s] %s: kept from the resumed run", self.cell_id, name)
            self.recorder.keep(name, result, result_log)
        return True

    def stamp_together(self, names: Sequence[str], reads: frozenset[tuple[Read, str]]) -> None:
        """Stamp results that are stored already, and that were all shaped by the same files."""
        stamps = {outcome: self.stamps.stamp(reads, outcome) for outcome in Outcome}
        self.recorder.add_stamps(names, stamps)

    def key(self, repro: Repro, name: str) -> ResultKey:
        stack = self.recorder.record.stack or ""
        return ResultKey(self.cell_id, stack, self.recorder.stored_name(name), repro.source)

    def record(self, repro: Repro, name: str, verdict: Verdict) -> None:
        log.debug("[%s] %s: %s (%s)", self.cell_id, name, verdict.outcome, verdict.isolation or "not started")
        stamp = self.stamps.stamp(verdict.reads, verdict.outcome) if verdict.reads else None
        self.recorder.add(repro, name, verdict, stamp)
