"""Runs the suites as plain pytest would: in one process, or on xdist's workers.

When a file or a test ends that process, it has its outcome, and a new process goes on with the rest.
"""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repromatrix.incell.wire import CollectedTest, Collection, JobKind, Outcome, Request
from repromatrix.matrix.settings import Isolation
from repromatrix.repros.discover import Target
from repromatrix.repros.repro import Repro
from repromatrix.results.records import MEASURED, Absence
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import Ending
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import read_if_possible
from repromatrix.run.measure.sessions import NOT_JUDGED, named_for

log = logging.getLogger(__name__)

NO_TESTS = "pytest collected no test from it"
SECONDS_WORTH_SPREADING = 30  # a shorter suite gains less than xdist's workers take to start


@dataclass
class _Clash:
    """The tests of one process, if any of them may have lost a port to another cell."""

    began: list[str] = field(default_factory=list)  # all of them, in order
    suspects: dict[str, list[Verdict]] = field(default_factory=dict)  # each with its earlier repeats


class SuiteRun:
    def __init__(self, bench: Bench, targets: Sequence[Target], root: Path, isolation: Isolation) -> None:
        self._bench = bench
        self._targets = targets
        self._root = root
        self._suite = named_for(targets, root)  # for the results that belong to no test
        self._uses_xdist = isolation is Isolation.XDIST and bench.provisioned.has_xdist
        self._may_suggest_xdist = isolation is Isolation.SESSION and bench.provisioned.has_xdist
        self._files = {repro.id: repro for target in targets for repro in target.files}

        self._collection: Collection | None = None  # the first one
        self._broken: set[str] = set()  # the folders, files and classes that could not be collected
        self._has_uncollected = False  # one of those, or one that skipped itself
        self._waiting: dict[str, list[Verdict]] = {}  # each test that lacks a result, with its repeats so far
        self._clashes: list[_Clash] = []
        self._test_seconds: list[float] = []  # one for each verdict that was waited for
        self._processes: list[Ending] = []  # how each that ran tests ended
        self._was_split = False

    def run(self) -> None:
        if why_no_pytest := self._bench.provisioned.why_no_pytest:
            self._record_suite(Verdict(Outcome.ERROR, why_no_pytest))
            return
        self._collect()
        while self._waiting and not self._bench.has_stopped:
            self._run_waiting()
        for clash in self._clashes:
            self._run_again_alone(clash)
        if self._processes and not self._bench.has_stopped:
            self._judge_session()
            self._stamp()
            self._suggest_xdist()

    # The steps.

    def _collect(self) -> None:
        """Start pytest until it has listed the tests. Unless we must choose among them, that process runs them."""
        while not self._bench.has_stopped:
            broken_before = len(self._broken)
            ending = self._follow(self._first_request())
            if self._collection is not None:
                return
            if len(self._broken) == broken_before:  # pytest itself could not start
                self._record_suite(verdicts.of_uncollected_suite(ending.report, ending.verdict))
                return
        self._record_suite(Verdict(Outcome.NOT_RUN, Absence.STOPPED))

    def _run_waiting(self) -> None:
        heard_before = len(self._test_seconds)
        broken_before = len(self._broken)
        ending = self._follow(self._request_for(list(self._waiting)))
        if len(self._test_seconds) > heard_before or len(self._broken) > broken_before:
            return
        if self._uses_xdist:
            log.debug("[%s] xdist ran no test, so the rest run in one process", self._bench.cell_id)
            self._uses_xdist = False
            return
        self._processes.clear()
        for test in list(self._waiting):
            del self._waiting[test]
            self._bench.record(self._file_of(test), test, verdicts.of_unstarted_test(ending.report, ending.verdict))

    def _run_again_alone(self, clash: _Clash) -> None:
        """Run the tests before the suspects too: it may be one of those that holds the port, or sets up their state."""
        last = max(map(clash.began.index, clash.suspects))
        request = self._request(JobKind.SUITE)
        request["tests"] = clash.began[: last + 1]
        endings = self._bench.client.run(request, self._suite.id, alone=True)
        by_test = {ending.report.get("test"): ending.verdict for ending in endings}
        unstarted = verdicts.of_unstarted_test(endings[-1].report, endings[-1].verdict)
        for test, repeats in clash.suspects.items():
            verdict = verdicts.combine([*repeats, by_test.get(test, unstarted)])
            self._bench.record(self._file_of(test), test, replace(verdict, reads=None))

    def _judge_session(self) -> None:
        """Record how the session ended, if that was badly, or if a gate had a say."""
        assert self._collection
        failures = [ending.verdict for ending in self._processes if ending.verdict.outcome is not Outcome.PASS]
        if self._was_split or self._broken:  # a gate has then seen only a part
            reason = f"{NOT_JUDGED}: not all of its tests could run in one process"
            failures = [failure for failure in failures if not failure.is_gate]
            otherwise = Verdict(Outcome.NOT_RUN, reason)
        elif any(result.measured for result in self._bench.recorder.results.values()):
            otherwise = replace(self._processes[-1].verdict, log="")
        else:
            otherwise = Verdict(Outcome.SKIP, "every test was skipped")

        if failures:
            self._record_suite(verdicts.gravest(failures))
        elif self._collection["has_gate"]:
            self._record_suite(otherwise)

    def _stamp(self) -> None:
        """Let --resume keep the results. Tests that shared a process all depend on whatever it read."""
        assert self._collection
        reads = [ending.verdict.reads for ending in self._processes]
        if None not in reads and not self._clashes:
            names = [test["id"] for test in self._collection["tests"]]
            self._bench.stamp_together([*names, self._suite.id], frozenset().union(*filter(None, reads)))

    def _suggest_xdist(self) -> None:
        seconds = sum(self._test_seconds)
        longest = max(self._test_seconds, default=0)
        is_worth_it = seconds - longest > SECONDS_WORTH_SPREADING
        if is_worth_it and self._may_suggest_xdist and self._bench.client.idle_cores:
            self._bench.recorder.say_once("cores were idle. `--isolation xdist` would spread the suite over them")

    # Requests.

    def _first_request(self) -> Request:
        names_tests = any(repro.cases for repro in self._files.values())
        is_narrowed = names_tests or self._bench.selection.failures is not None or bool(self._bench.earlier.run_ids)
        return {**self._request(JobKind.SUITE), "lists_only": is_narrowed or self._uses_xdist}

    def _request_for(self, tests: list[str]) -> Request:
        request = self._request(JobKind.XDIST if self._uses_xdist else JobKind.SUITE)
        request["tests"] = tests
        return request

    def _request(self, kind: JobKind) -> Request:
        request = request_for_suites(kind, self._targets)
        request["broken"] = sorted(self._broken)
        failed = self._bench.selection.failed_files(self._bench.cell_id)
        paths = sorted(os.path.normpath(self._root / file) for file in failed)
        if all(map(os.path.isfile, paths)):  # then no other file need be imported
            request["paths"] = paths
        return request

    # Listening to one process.

    def _follow(self, request: Request) -> Ending:
        """Run a job, and record each verdict as it comes. Return how the process ended."""
        on_workers = request["kind"] is JobKind.XDIST
        runs_tests = on_workers
        died_in_a_case = False
        clash = _Clash()
        waiting_before = {test: len(repeats) for test, repeats in self._waiting.items()}
        for ending in self._bench.stream(request, self._suite.id):
            report = ending.report
            if "test" in report:
                died_in_a_case = "code" in report
                if not runs_tests:
                    self._note_collector(report["test"], ending)
                    continue
                self._was_split |= died_in_a_case
                if on_workers:  # where no test can count on those before it
                    clash = _Clash()
                self._note_test(report["test"], ending, clash)
            elif "collection" in report and not report.get("ended"):
                runs_tests = report["collection"]["runs"]
                if self._collection is None:
                    self._note_collection(report["collection"])
                    waiting_before = dict.fromkeys(self._waiting, 0)

        if runs_tests:
            unheard = [test for test, repeats in self._waiting.items() if len(repeats) == waiting_before[test]]
            self._was_split |= bool(unheard)
            is_explained = died_in_a_case and not on_workers
            self._processes.append(replace(ending, verdict=_of_process(ending, is_explained=is_explained)))
        return ending

    def _note_collector(self, name: str, ending: Ending) -> None:
        outcome = ending.verdict.outcome
        if outcome is Outcome.PASS or name in self._broken:
            return
        self._has_uncollected = True
        if outcome is not Outcome.SKIP:
            self._broken.add(name)
        self._bench.record(self._file_of(name), name, replace(ending.verdict, reads=None))

    def _note_collection(self, collection: Collection) -> None:
        """Store the tests as pending, and settle those that need not run."""
        self._collection = collection
        log.debug("[%s] %s: pytest collected %d tests", self._bench.cell_id, self._suite.id, len(collection["tests"]))
        tests_by_file: dict[str, list[CollectedTest]] = defaultdict(list)
        tests_by_file.update({repro.id: [] for repro in self._files.values() if repro.cases})
        for test in collection["tests"]:
            tests_by_file[test["id"].partition("::")[0]].append(test)
        for file, tests in tests_by_file.items():
            if tests or file not in self._broken:  # its doctests may be broken, and its tests sound
                self._expect(self._file_of(file), tests)

        if not tests_by_file and not self._has_uncollected:
            reason = Absence.NOT_SELECTED if collection["deselected"] else NO_TESTS
            self._record_suite(Verdict(Outcome.NOT_RUN, reason))
        if self._bench.earlier.run_ids and self._keep_earlier(collection):
            self._waiting.clear()
        elif self._waiting and collection["has_gate"]:
            self._bench.recorder.expect(self._suite, [self._suite.id])

    def _expect(self, repro: Repro, tests: Sequence[CollectedTest]) -> None:
        self._bench.recorder.name_tests([test["id"] for test in tests])
        selected = self._bench.select(repro, tests)
        self._bench.recorder.expect(repro, [test["id"] for test in selected])
        for test in selected:
            if unmet := self._bench.unmet(test["needs"]):
                self._bench.record(repro, test["id"], unmet)
            else:
                self._waiting[test["id"]] = []

    def _keep_earlier(self, collection: Collection) -> bool:
        """Keep all of the resumed run's results or none, since a test may depend on those before it."""
        names = {test: self._file_of(test) for test in self._waiting}
        if collection["has_gate"] or self._bench.earlier.is_unsettled(self._bench.key(self._suite, self._suite.id)):
            names[self._suite.id] = self._suite
        return self._bench.keep_all_earlier(names)

    def _note_test(self, test: str, ending: Ending, clash: _Clash) -> None:
        clash.began.append(test)
        verdict = replace(ending.verdict, reads=None)
        repeats = self._waiting.get(test)
        if repeats is None:  # two tests have one id, and the graver result stands
            self._bench.record(self._file_of(test), test, verdict)
            return
        self._test_seconds.append(verdict.seconds)
        if self._bench.client.may_have_clashed(ending):
            if not clash.suspects:
                self._clashes.append(clash)
            clash.suspects[test] = self._waiting.pop(test)
            return
        repeats.append(verdict)
        if len(repeats) == self._bench.repeat or verdict.outcome not in MEASURED:
            del self._waiting[test]
            self._bench.record(self._file_of(test), test, verdicts.combine(repeats))

    def _file_of(self, name: str) -> Repro:
        file = name.partition("::")[0]
        if file not in self._files:
            self._files[file] = read_if_possible(self._root / file, self._root)
        return self._files[file]

    def _record_suite(self, verdict: Verdict) -> None:
        self._bench.record(self._suite, self._suite.id, replace(verdict, reads=None))


def request_for_suites(kind: JobKind, targets: Sequence[Target]) -> Request:
    # Never a fork: plain pytest imports torch in its own good time, and shuts it down.
    return Request(kind=kind, fork=False, arguments=[str(target.path) for target in targets])


def _of_process(ending: Ending, *, is_explained: bool) -> Verdict:
    """Return how a process that ran tests ended, apart from them. One failure must not count as two."""
    failure = None if is_explained else verdicts.of_end_of_suite(ending.report, ending.verdict)
    if failure is None:
        return replace(ending.verdict, outcome=Outcome.PASS, message="", passes=1, also=(), xfail=False)
    return replace(failure, isolation=ending.verdict.isolation, reads=ending.verdict.reads)
