"""Runs every repro in a cell whose stack has been observed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.envs.packages import installed_in, site_folder
from repromatrix.errors import CellError, InputError, did_you_mean
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.repros import analyse
from repromatrix.repros.discover import Repro, covers
from repromatrix.results.records import MEASURED, Absence
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import Session
from repromatrix.run.cell.link import Message
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import Earlier
from repromatrix.util.threads import start_workers

NOTHING_TO_RUN = "nothing would run: it has no tests, and calls nothing that it defines"


@dataclass(frozen=True)
class Task:
    """A script, or one test."""

    repro: Repro
    name: str
    fork: bool = True
    refreshed: str | None = None  # why listing its file needed a new interpreter

    @property
    def kind(self) -> str:
        return "script" if self.name == self.repro.id else "test"


class Measurement:
    def __init__(self, session: Session, recorder: Recorder, earlier: Earlier, repeat: int) -> None:
        self._session = session
        self._recorder = recorder
        self._earlier = earlier
        self._repeat = repeat
        self._tasks: defaultdict[str, list[Task]] = defaultdict(list)

    def run(self, repros: Sequence[Repro]) -> None:
        for repro in repros:
            self._recorder.expect(repro, [repro.id])
        repros = sorted(repros, key=lambda repro: bool(repro.lazy_parts))  # by their turn those may be imported
        start_workers(self._find_tasks, repros, self._session.width).join()
        tasks = [task for repro in repros for task in self._tasks[repro.id] if not self._keep_earlier(task)]
        if self._session.uses_xdist:
            tasks = self._run_under_xdist(tasks)
        start_workers(self._run_task, tasks, self._session.width).join()

    def _find_tasks(self, repro: Repro) -> None:
        tasks = self._tasks[repro.id]
        verdict = self._unmet(analyse.needs_of(repro.text)) or self._why_it_cannot_start(repro)
        if verdict is None and repro.shape.has_tests:
            verdict = self._collect(repro, tasks)
        is_script = repro.shape.is_script or (not tasks and not self._has_results(repro))
        if verdict is None and is_script and not repro.cases:
            if repro.shape.acts:
                tasks.append(Task(repro, repro.id))
                self._recorder.expect(repro, [repro.id])
            else:
                verdict = Verdict("error", NOTHING_TO_RUN)
        if verdict:
            self._recorder.add(repro, repro.id, verdict)

    def _has_results(self, repro: Repro) -> bool:
        return any(result.file == repro.id for result in list(self._recorder.results.values()))

    def _why_it_cannot_start(self, repro: Repro) -> Verdict | None:
        ready = self._session.ready
        extra = ready.extras.get(repro.id)
        if isinstance(extra, CellError):
            return Verdict("error", str(extra), log=extra.log)
        return Verdict("error", ready.why_no_pytest) if repro.shape.has_tests and ready.why_no_pytest else None

    def _collect(self, repro: Repro, tasks: list[Task]) -> Verdict | None:
        """Adds the file's tests to `tasks`. Returns a verdict for the whole file when it has none to run."""
        runs_once = self._repeat == 1 and not (repro.cases or self._earlier.ids or self._session.uses_xdist)
        verdict, ended = self._session.attempt(
            {**self._job("collect", Task(repro, repro.id)), "run_only_test": runs_once}
        )
        if "collection" not in ended or ("finding" in ended and not ended["collection"]["runs"]):
            return verdict
        found = ended["collection"]["tests"]
        tests = [test for test in found if repro.selects(test["id"])]
        missing = [case for case in repro.cases if not any(covers(case, test["id"]) for test in tests)]
        self._recorder.expect(repro, [*(test["id"] for test in tests), *missing])
        for case in missing:
            advice = did_you_mean(case, (test["id"] for test in found))
            self._recorder.add(repro, case, Verdict("error", f"the file has no such test.{advice}"))
        for test in tests:
            if settled := verdict if ended["collection"]["runs"] else self._unmet(test["needs"]):
                self._recorder.add(repro, test["id"], settled)
            else:
                tasks.append(Task(repro, test["id"], ended["forked"], ended.get("refreshed")))
        return Verdict("not-run", Absence.NOT_SELECTED) if not found and ended["collection"]["deselected"] else None

    def _unmet(self, needs: Sequence[str]) -> Verdict | None:
        try:
            unmet = [
                term for need in needs for term in parse_condition(need, any_field=True).unmet(self._recorder.fields)
            ]
        except InputError as error:
            return Verdict("error", f"its needs cannot be read: {error}")
        return Verdict("skip", f"needs {', '.join(dict.fromkeys(unmet))}") if unmet else None

    def _keep_earlier(self, task: Task) -> bool:
        record, name = self._recorder.record, self._recorder.stored_name(task.repro, task.name)
        kept = self._earlier.verdict(record.id, record.stack or "", name, task.repro.source)
        if kept:
            self._recorder.add(task.repro, task.name, kept)
        return kept is not None

    def _run_task(self, task: Task) -> None:
        job = self._job(task.kind, task)
        repeats: list[Verdict] = []
        while len(repeats) < self._repeat and (not repeats or repeats[-1].outcome in MEASURED):
            repeats.append(self._session.attempt(job)[0])
        self._recorder.add(task.repro, task.name, verdicts.combine(repeats))

    def _run_under_xdist(self, tasks: Sequence[Task]) -> list[Task]:
        """Returns what is left: scripts, and any test that xdist did not finish."""
        tests = {
            task.name: task for task in tasks if task.kind == "test" and task.repro.id not in self._session.ready.extras
        }
        repeats: defaultdict[str, list[Verdict]] = defaultdict(list)
        for _ in range(self._repeat if tests else 0):
            paths = list(dict.fromkeys(str(task.repro.path) for task in tests.values()))
            for name, verdict in self._session.run_under_xdist(paths, list(tests)):
                repeats[name].append(verdict)
                if len(repeats[name]) == self._repeat:
                    self._recorder.add(tests[name].repro, name, verdicts.combine(repeats[name]))
        return [task for task in tasks if len(repeats[task.name]) < self._repeat]

    def _job(self, kind: str, task: Task) -> Message:
        job = {"kind": kind, "paths": [str(task.repro.path)], "tests": [task.name], "fork": task.fork}
        if self._repeat > 1 and kind != "collect":
            job["fork"] = False  # forks share an address layout and a hash seed, which hides much that is flaky
        if task.refreshed:
            job["refreshed"] = task.refreshed
        job["uses_lazy_parts"] = bool(task.repro.lazy_parts)
        extra = self._session.ready.extras.get(task.repro.id)
        if isinstance(extra, Path):
            added = ", ".join(f"{name} {version}" for name, version in installed_in(extra).items())
            job |= {"site_folders": [str(site_folder(extra))], "fork": False, "refreshed": f"it has its own {added}"}
        return job
