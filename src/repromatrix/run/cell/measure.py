"""Runs every repro in a cell whose stack has been confirmed."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from repromatrix.envs.packages import installed_in, site_folder
from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.wire import Collection, JobKind, Outcome, Request
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.settings import Isolation
from repromatrix.repros.discover import Repro, covers
from repromatrix.repros.header import needs_of
from repromatrix.results.records import MEASURED, Absence
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import CellClient
from repromatrix.run.cell.provision import Provisioned
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import EarlierResults, ResultKey
from repromatrix.util.threads import start_workers

log = logging.getLogger(__name__)

NOTHING_TO_RUN = "nothing would run: it has no tests, and calls nothing that it defines"


@dataclass(frozen=True)
class Task:
    """A script, or one test."""

    repro: Repro
    name: str
    fork: bool = True
    refreshed: str | None = None  # why collecting its file needed a new interpreter

    @property
    def kind(self) -> JobKind:
        return JobKind.SCRIPT if self.name == self.repro.id else JobKind.TEST


@dataclass
class Measurement:
    client: CellClient
    provisioned: Provisioned
    recorder: Recorder
    earlier: EarlierResults
    repeat: int
    isolation: Isolation
    _tasks: defaultdict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))  # by repro

    @property
    def _uses_xdist(self) -> bool:
        return self.isolation is Isolation.XDIST and self.provisioned.has_xdist

    def run(self, repros: Sequence[Repro]) -> None:
        for repro in repros:
            self.recorder.expect(repro, [repro.id])
        start_workers(self._find_tasks, repros, self.client.repros_at_once).join()

        tasks = []
        for repro in repros:
            tasks += [task for task in self._tasks[repro.id] if not self._keep_earlier(task)]
        if self._uses_xdist:
            tasks = self._run_under_xdist(tasks)
        start_workers(self._run_task, tasks, self.client.repros_at_once).join()

    def _find_tasks(self, repro: Repro) -> None:
        """Note what there is to run in the file, or else record why there is nothing."""
        verdict = self._unmet(needs_of(repro.text)) or self._why_it_cannot_start(repro)
        if verdict is None and repro.shape.has_tests:
            verdict = self._collect(repro)
        if verdict is None and self._runs_as_script(repro):
            verdict = self._add_script(repro)
        if verdict:
            self._record(repro, repro.id, verdict)

    def _why_it_cannot_start(self, repro: Repro) -> Verdict | None:
        if error := self.provisioned.repro_errors.get(repro.id):
            return Verdict(Outcome.ERROR, str(error), log=error.log)
        if repro.shape.has_tests and self.provisioned.why_no_pytest:
            return Verdict(Outcome.ERROR, self.provisioned.why_no_pytest)
        return None

    def _runs_as_script(self, repro: Repro) -> bool:
        if repro.cases:
            return False
        if repro.shape.is_script:
            return True
        has_results = any(result.file == repro.id for result in list(self.recorder.results.values()))
        return not self._tasks[repro.id] and not has_results

    def _add_script(self, repro: Repro) -> Verdict | None:
        if not repro.shape.acts:
            return Verdict(Outcome.ERROR, NOTHING_TO_RUN)
        self._tasks[repro.id].append(Task(repro, repro.id))
        self.recorder.expect(repro, [repro.id])
        return None

    def _collect(self, repro: Repro) -> Verdict | None:
        """Ask pytest for the file's tests. Return a verdict for the whole file when it has none to run."""
        request = self._request(JobKind.COLLECT, Task(repro, repro.id))
        needs_own_process = self.repeat > 1 or repro.cases or self.earlier.run_ids or self._uses_xdist
        request["run_only_test"] = not needs_own_process
        verdict, report = self.client.attempt(request)
        if report is None or "collection" not in report:
            return verdict
        collection = report["collection"]
        if "finding" in report and not collection["runs"]:  # the file failed to import, or skipped itself
            return verdict

        self._expect_tests(repro, collection)
        for test in collection["tests"]:
            if not repro.selects(test["id"]):
                continue
            settled = verdict if collection["runs"] else self._unmet(test["needs"])
            if settled:
                self._record(repro, test["id"], settled)
            else:
                self._tasks[repro.id].append(Task(repro, test["id"], report["forked"], report.get("refreshed")))
        if collection["deselected"] and not collection["tests"]:
            return Verdict(Outcome.NOT_RUN, Absence.NOT_SELECTED)
        return None

    def _expect_tests(self, repro: Repro, collection: Collection) -> None:
        """Store the selected tests as pending, and an error for each that was asked for but does not exist."""
        collected = [test["id"] for test in collection["tests"]]
        selected = [name for name in collected if repro.selects(name)]
        missing = [case for case in repro.cases if not any(covers(case, name) for name in selected)]
        log.debug("[%s] %s: pytest collected %d tests", self.recorder.record.id, repro.id, len(collected))
        self.recorder.expect(repro, [*selected, *missing])
        for case in missing:
            advice = did_you_mean(case, collected)
            self._record(repro, case, Verdict(Outcome.ERROR, f"the file has no such test.{advice}"))

    def _unmet(self, needs: Sequence[str]) -> Verdict | None:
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

    def _keep_earlier(self, task: Task) -> bool:
        """Store the task's result from the resumed run, and return whether it has one."""
        record = self.recorder.record
        name = self.recorder.stored_name(task.repro, task.name)
        kept = self.earlier.find(ResultKey(record.id, record.stack or "", name, task.repro.source))
        if kept is None:
            return False
        log.debug("[%s] %s: kept from the resumed run", record.id, task.name)
        self.recorder.keep(task.name, *kept)
        return True

    def _run_task(self, task: Task) -> None:
        request = self._request(task.kind, task)
        repeats = []
        for _ in range(self.repeat):
            verdict, _report = self.client.attempt(request)
            repeats.append(verdict)
            if verdict.outcome not in MEASURED:
                break
        self._record(task.repro, task.name, verdicts.combine(repeats))

    def _run_under_xdist(self, tasks: Sequence[Task]) -> list[Task]:
        """Run the tests, and return what is left: scripts, and any test that xdist did not finish."""
        tests = {}
        for task in tasks:
            if task.kind is JobKind.TEST and task.repro.id not in self.provisioned.repro_layers:
                tests[task.name] = task
        if not tests:
            return list(tasks)

        paths = list(dict.fromkeys(str(task.repro.path) for task in tests.values()))
        repeats: defaultdict[str, list[Verdict]] = defaultdict(list)
        for _ in range(self.repeat):
            for name, verdict in self.client.run_under_xdist(paths, list(tests)):
                repeats[name].append(verdict)
                if len(repeats[name]) == self.repeat:
                    self._record(tests[name].repro, name, verdicts.combine(repeats[name]))
        return [task for task in tasks if len(repeats[task.name]) < self.repeat]

    def _request(self, kind: JobKind, task: Task) -> Request:
        request = Request(
            kind=kind,
            fork=task.fork,
            paths=[str(task.repro.path)],
            tests=[task.name],
        )
        if self.repeat > 1 and kind is not JobKind.COLLECT:
            request["fork"] = False  # forks share an address layout and a hash seed, which hides much that is flaky
        if task.refreshed:
            request["refreshed"] = task.refreshed
        if layer := self.provisioned.repro_layers.get(task.repro.id):
            packages = [f"{name} {version}" for name, version in installed_in(layer).items()]
            request["site_folders"] = [str(site_folder(layer))]
            request["fork"] = False
            request["refreshed"] = f"it has its own {', '.join(packages)}"
        return request

    def _record(self, repro: Repro, name: str, verdict: Verdict) -> None:
        log.debug(
            "[%s] %s: %s (%s)", self.recorder.record.id, name, verdict.outcome, verdict.isolation or "not started"
        )
        self.recorder.add(repro, name, verdict)
