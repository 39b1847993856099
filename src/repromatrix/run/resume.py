"""What `--resume` may keep from the runs before."""

from __future__ import annotations

from pathlib import Path

from repromatrix.results.records import Header, Result, Run
from repromatrix.results.store import read_log, read_run, run_folders
from repromatrix.run.cell.verdicts import Verdict


class Earlier:
    def __init__(self, runs: list[Run], repeat: int = 1) -> None:
        """`runs` is newest first."""
        self.ids = [run.header.run for run in runs[:1]]
        self._results: dict[tuple[str, str, str, str], tuple[Run, Result]] = {
            (result.cell, result.stack, result.repro, result.source): (run, result)
            for run in reversed(runs)
            for result in run.results
            if (result.measured and result.runs >= repeat) or result.outcome == "skip"
        }

    def verdict(self, cell: str, stack: str, repro: str, source: str) -> Verdict | None:
        """The stack's digest covers the installed project."""
        if (cell, stack, repro, source) not in self._results:
            return None
        run, kept = self._results[cell, stack, repro, source]
        log = read_log(run, kept.log) or ""
        return Verdict(
            kept.outcome,
            kept.message,
            kept.known,
            kept.isolation,
            bool(kept.used_gpu),
            kept.seconds,
            log,
            kept.runs,
            kept.passes,
        )


def earlier_runs(results: Path, header: Header, repeat: int) -> Earlier:
    """The last run and, as a resumed run may itself be cut short, those that it resumed."""
    runs: list[Run] = []
    folders = run_folders(results)[-1:]
    while folders and (folders[0] / "run.json").is_file():
        run = read_run(folders[0])
        if run.header.support != header.support or run.header.simulated != header.simulated:
            break
        runs.append(run)
        resumed = run.header.parents if run.header.kind == "run" else []
        folders = [results / "runs" / parent for parent in resumed if parent < run.header.run]
    return Earlier(runs, repeat)
