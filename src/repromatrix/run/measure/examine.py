"""Finds out what one file is, by running it as a script or by having pytest collect it, or both."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.incell.observed import WINDOWS
from repromatrix.incell.wire import CollectedTest, Collection, JobKind, Outcome
from repromatrix.matrix.settings import Isolation
from repromatrix.repros.header import needs_of, ranks_of
from repromatrix.repros.repro import Repro, covers
from repromatrix.results.records import Absence
from repromatrix.run.cell.client import Ending
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import File, read_if_possible
from repromatrix.run.measure.script_run import ScriptRun
from repromatrix.run.measure.sessions import Sessions
from repromatrix.run.measure.tests import Tests, pytest_request
from repromatrix.util.text import listed

log = logging.getLogger(__name__)

NOTHING_TO_RUN = "nothing would run: it has no tests, and calls nothing that it defines"


class Examiner:
    def __init__(self, bench: Bench, sessions: Sessions, root: Path, isolation: Isolation) -> None:
        self._bench = bench
        self._recorder = bench.recorder
        self._sessions = sessions
        self._root = root
        # Unless this holds, a file's only test runs in the process that collected it.
        shares_processes = isolation in (Isolation.SESSION, Isolation.XDIST)
        chooses_tests = bool(bench.earlier.run_ids) or bench.selection.failures is not None
        self._runs_tests_apart = bench.repeat > 1 or chooses_tests or shares_processes

    def examine(self, file: File) -> Tests | None:
        """Record all that can be settled now, and return the file's tests that have yet to run."""
        if self._bench.has_stopped:
            return None
        if obstacle := self._obstacle(file.repro):
            self._record_file(file, obstacle)
            return None
        if file.repro.cases or file.is_helper:
            return self._as_tests(file)
        if file.repro.shape.has_main or self._ranks(file.repro) or not file.is_in_suite:
            return self._as_script(file)
        return self._as_tests(file)

    def _obstacle(self, repro: Repro) -> Verdict | None:
        if unmet := self._bench.unmet(needs_of(repro.text)):
            return unmet
        if error := self._bench.provisioned.repro_errors.get(repro.id):
            return Verdict(Outcome.ERROR, str(error), log=error.log)
        try:
            ranks = self._ranks(repro)
        except ValueError as error:
            return Verdict(Outcome.ERROR, str(error))
        if ranks and self._recorder.fields.get("os") == WINDOWS:  # torch 2.5.1's fails before any rank starts
            return Verdict(Outcome.SKIP, "torchrun is not supported on Windows")
        return None

    def _ranks(self, repro: Repro) -> int:
        return ranks_of(repro.text, self._bench.client.gpus)

    # A file that gives what pytest gives.

    def _as_tests(self, file: File) -> Tests | None:
        is_script = bool(file.repro.cases) and not file.by_name
        run_only_test = not self._runs_tests_apart and not file.repro.cases
        ending = self._collect(file, is_script=is_script, run_only_test=run_only_test)
        collection = _collection_of(ending)
        if collection is None and self._is_a_program(file, ending):
            return self._as_script(file)
        if collection is None:
            if ending.verdict.outcome is Outcome.SKIP:
                self._sessions.note_without_tests(file, ending)
            self._record_file(file, ending.verdict)
            return None
        if not collection["tests"] and not file.repro.cases:
            return self._without_tests(file, ending)

        self._recorder.name_tests([test["id"] for test in collection["tests"]])
        selected = self._bench.select(file.repro, collection["tests"])
        if not collection["runs"]:
            return self._tests_to_run(file, ending, selected, is_script=is_script)
        (test,) = selected
        self._recorder.expect(file.repro, [test["id"]])
        self._sessions.note_collection(file, collection, is_script=is_script)
        self._sessions.note_test(file, test["id"], ending)
        self._bench.record(file.repro, test["id"], ending.verdict)
        return None

    def _is_a_program(self, file: File, collecting: Ending) -> bool:
        """Whether it made pytest exit only by reading its own arguments, or by starting a test runner."""
        if file.is_helper or file.repro.cases or "session" not in collecting.report:
            return False
        return _collection_of(self._collect(file, is_script=True)) is not None

    def _without_tests(self, file: File, collecting: Ending) -> Tests | None:
        collection = collecting.report["collection"]
        reason: str | None
        if file.is_helper:
            reason = None
        elif collection["deselected"]:
            reason = Absence.NOT_SELECTED
        elif collection["declined"] and file.by_name:
            reason = f"pytest collected no test from it, though it holds {listed(collection['declined'])}"
        else:
            return self._as_script(replace(file, by_name=False, otherwise=False))
        self._sessions.note_without_tests(file, collecting)
        if reason:
            self._record_file(file, Verdict(Outcome.NOT_RUN, reason))
        return None

    # A file that first runs as `python FILE`.

    def _as_script(self, file: File) -> Tests | None:
        log.debug("[%s] %s first runs as a script", self._bench.cell_id, file.id)
        if self._bench.keep_earlier(file.repro, file.id):
            return None
        run = self._run_script(file)
        if not _may_have_uncalled_tests(file, run) or (self._ranks(file.repro) and run.handed_over):
            self._recorder.name_tests(list(run.cases))
            self._record_script(file, run, has_tests=bool(run.cases))
            return None

        run = replace(run, verdict=replace(run.verdict, reads=None))  # keeping it would lose the tests that follow
        ending = self._collect(file, is_script=True)
        collection = _collection_of(ending)
        collected = collection["tests"] if collection else []
        self._recorder.name_tests([*(test["id"] for test in collected), *run.cases])
        uncalled = [test for test in _uncalled_among(collected, file, run) if self._bench.admits(test["id"])]
        lost = [] if collection else _certainly_uncalled(file, run)

        tests = self._tests_to_run(file, ending, uncalled, is_script=True) if collection else None
        self._record_lost(file, run, lost, ending.verdict)
        self._record_script(file, run, has_tests=bool(run.cases or uncalled or lost))
        return tests

    def _run_script(self, file: File) -> ScriptRun:
        request = self._bench.request(JobKind.SCRIPT, file.repro)
        request["naming"] = file.naming
        request["wants_pytest"] = file.by_name or "pytest" in file.repro.shape.imports
        request["ranks"] = self._ranks(file.repro)

        def run_once() -> ScriptRun:
            return ScriptRun.of(self._bench.client.run(request, file.id))

        return ScriptRun.combine(self._bench.repeated(run_once, lambda run: run.verdict))

    def _record_script(self, file: File, run: ScriptRun, *, has_tests: bool) -> None:
        self._record_cases(file, run)
        shape = file.repro.shape
        has_own_tests = has_tests and (not run.cases or any(covers(file.id, test) for test in run.cases))
        # A pass for starting a runner, or for defining tests, would be green even if every test was skipped.
        only_leads_to_tests = run.handed_over or not (shape.has_main or shape.has_statements)
        if run.passed and has_own_tests and only_leads_to_tests:
            log.debug("[%s] %s has no result of its own: its tests say it all", self._bench.cell_id, file.id)
            return
        if run.passed and not shape.acts:
            self._record_file(file, Verdict(Outcome.ERROR, NOTHING_TO_RUN))
        elif run.passed and run.cases:  # it launched the tests of other files, and stands or falls with them
            self._record_file(file, Verdict(Outcome.SKIP, "it only starts the tests of other files"))
        else:
            self._record_file(file, run.verdict)

    def _record_cases(self, file: File, run: ScriptRun) -> None:
        repros = {file.id: file.repro}
        for test, verdict in run.cases.items():
            file_id = test.partition("::")[0]
            if file_id not in repros:
                repros[file_id] = read_if_possible(self._root / file_id, self._root)
            self._recorder.expect(repros[file_id], [test])
            self._bench.record(repros[file_id], test, verdict)

    def _record_lost(self, file: File, run: ScriptRun, tests: Sequence[str], collecting: Verdict) -> None:
        """Record the uncalled tests of a script that pytest could not import."""
        verdict = collecting
        if collecting.outcome is not Outcome.SKIP:
            outcome = Outcome.ERROR if run.passed else Outcome.NOT_RUN
            message = f"the script does not call it, and pytest cannot import the script: {collecting.message}"
            verdict = Verdict(outcome, message, log=collecting.log)
        self._recorder.expect(file.repro, tests)
        for test in tests:
            self._bench.record(file.repro, test, verdict)

    # For both.

    def _collect(self, file: File, *, is_script: bool, run_only_test: bool = False) -> Ending:
        if why_no_pytest := self._bench.provisioned.why_no_pytest:
            return Ending.without_job(Verdict(Outcome.ERROR, why_no_pytest))
        request = pytest_request(self._bench, JobKind.COLLECT, file, is_script=is_script)
        request["run_only_test"] = run_only_test
        *_, ending = self._bench.client.run(request, file.id)
        if _collection_of(ending) is None and ending.verdict.outcome is not Outcome.SKIP:
            self._sessions.note_uncollected(file)
        return ending

    def _tests_to_run(self, file: File, ending: Ending, wanted: Sequence[CollectedTest], *, is_script: bool) -> Tests:
        """Store the wanted tests as pending, and settle those that need not run."""
        collection = ending.report["collection"]
        log.debug("[%s] %s: pytest collected %d tests", self._bench.cell_id, file.id, len(collection["tests"]))
        self._recorder.expect(file.repro, [test["id"] for test in wanted])
        self._sessions.note_collection(file, collection, is_script=is_script)

        ids = []
        for test_id, test in {test["id"]: test for test in wanted}.items():
            if unmet := self._bench.unmet(test["needs"]):
                self._bench.record(file.repro, test_id, unmet)
            elif not self._bench.keep_earlier(file.repro, test_id):
                ids.append(test_id)
        return Tests(file, ids, is_script, ending.report.get("refreshed"))

    def _record_file(self, file: File, verdict: Verdict) -> None:
        self._bench.record(file.repro, file.id, verdict)


def _collection_of(ending: Ending) -> Collection | None:
    """Return None if the file failed to import, or skipped itself."""
    collection = ending.report.get("collection")
    if collection and "finding" in ending.report and not collection["runs"]:
        return None
    return collection


def _may_have_uncalled_tests(file: File, run: ScriptRun) -> bool:
    """Whether it is worth asking pytest. That runs all of a script again but its main block."""
    if file.by_name or file.otherwise:
        return True
    if run.own_tests is None:
        return run.passed
    if run.own_tests["uncalled"]:
        return True
    # A call with one set of arguments leaves the rest of a parametrized test uncalled.
    may_hide_some = bool(run.own_tests["with_arguments"]) or run.own_tests["has_unentered"]
    return file.repro.shape.has_main and may_hide_some


def _uncalled_among(collected: Sequence[CollectedTest], file: File, run: ScriptRun) -> list[CollectedTest]:
    called = set(run.cases)
    if run.own_tests:
        called.update(f"{file.id}::{name}" for name in run.own_tests["called"])
    return [test for test in collected if test["is_callable"] and test["id"] not in called]


def _certainly_uncalled(file: File, run: ScriptRun) -> list[str]:
    """Return the uncalled tests that, even without pytest's word, cannot be taken for helpers."""
    if run.own_tests is None:
        return []
    names = run.own_tests["uncalled"]
    if not file.by_name:
        names = [name for name in names if name not in run.own_tests["with_arguments"]]
    tests = [f"{file.id}::{name}" for name in names]
    return [test for test in tests if not any(covers(test, case) for case in run.cases)]
