"""The results of the runs that are resumed."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Header, Result, Run, RunKind
from repromatrix.results.store import read_log, read_run, run_folders
from repromatrix.run.resume.doubt import Doubt
from repromatrix.run.resume.stamps import Stamps

log = logging.getLogger(__name__)


class ResultKey(NamedTuple):
    cell: str
    stack: str  # its digest covers the installed project
    repro: str
    source: str


class EarlierResults:
    def __init__(self, runs: list[Run], repeat: int = 1) -> None:
        """`runs` is newest first."""
        self.run_ids = [run.header.run for run in runs[:1]]
        self._results: dict[ResultKey, tuple[Run, Result]] = {}
        self._unsettled: set[tuple[str, str]] = set()  # the cell and the name of each that failed or did not run
        for run in reversed(runs):
            for result in run.results:
                if result.outcome not in (Outcome.PASS, Outcome.SKIP):
                    self._unsettled.add((result.cell, result.repro))
                if _is_worth_keeping(result, repeat):
                    key = ResultKey(result.cell, result.stack, result.repro, result.source)
                    self._results[key] = run, result

    def is_unsettled(self, key: ResultKey) -> bool:
        return (key.cell, key.repro) in self._unsettled

    def find(self, key: ResultKey, stamps: Stamps) -> tuple[Result, str] | None:
        """Return the earlier result, with its stamp for this run, and its log, if it still holds."""
        if key not in self._results:
            if self.run_ids:
                log.debug("[%s] %s is not kept: it has no result for this source and stack", key.cell, key.repro)
            return None
        run, result = self._results[key]
        try:
            result = replace(result, stamp=stamps.renew(result, run.folder))
        except Doubt as doubt:
            log.debug("[%s] %s is not kept: %s", key.cell, key.repro, doubt)
            return None
        return result, read_log(run, result.log) or ""


def _is_worth_keeping(result: Result, repeat: int) -> bool:
    if result.measured:
        return result.runs >= repeat
    return result.outcome is Outcome.SKIP


def earlier_results(results: Path, header: Header, repeat: int) -> EarlierResults:
    """Read the last run and, since a resumed run may itself be cut short, those that it resumed."""
    runs: list[Run] = []
    folders = run_folders(results)
    folder = folders[-1] if folders else None
    while folder and (folder / "run.json").is_file():
        run = read_run(folder)
        if run.header.simulated != header.simulated:
            log.debug("nothing is kept from run %s: only one of the two is simulated", run.header.run)
            break
        log.debug("resuming run %s", run.header.run)
        runs.append(run)
        folder = _resumed_by(run, results)
    return EarlierResults(runs, repeat)


def _resumed_by(run: Run, results: Path) -> Path | None:
    if run.header.kind is not RunKind.RUN:
        return None
    for parent in run.header.parents:
        if parent < run.header.run:
            return results / "runs" / parent
    return None
