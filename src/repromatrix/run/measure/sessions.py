"""Judges how pytest's session ends, apart from its tests: a coverage gate, a status set by a hook, an error at exit.

Isolation splits a suite into many sessions, and a gate may fail in a part yet pass in the whole. So a suite that has a
gate, or of which any part ended badly, runs once more in one process, and only the end of that session is recorded.
"""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repromatrix.incell.wire import CollectedTest, Collection, JobKind, Outcome, Request
from repromatrix.repros.discover import Target
from repromatrix.repros.repro import Repro, id_of
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import Ending
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import File

log = logging.getLogger(__name__)

NOT_JUDGED = "the end of pytest's session was not judged"
AFTER_UNCALLED_TESTS = "pytest ran the script's tests, and then failed"
_END_A_PROCESS = (Outcome.CRASH, Outcome.TIMEOUT)


def suite_request(kind: JobKind, files: Sequence[File], tests: list[str], *, has_script: bool) -> Request:
    """Return a request for one session of pytest over several files."""
    arguments = dict.fromkeys(str(file.target.path) for file in files)
    paths = [str(file.repro.path) for file in files]
    fork = kind is JobKind.SESSION
    return Request(kind=kind, fork=fork, arguments=list(arguments), paths=paths, tests=tests, is_script=has_script)


@dataclass
class _Suite:
    """The files that share one configuration of pytest."""

    repro: Repro  # what its result is named for
    files: list[File]
    tests: dict[str, list[CollectedTest]] = field(default_factory=dict)  # by file
    has_gate: bool = False
    has_script: bool = False  # it may read its arguments, or start a test runner, as it is imported
    is_in_doubt: bool = False  # a part ended badly, so it has a pending result
    is_whole: bool = True  # every file can be in one session
    fatal_tests: set[str] = field(default_factory=set)  # they would end that session early
    failure_of_a_part: Verdict | None = None  # one that is not a gate's


class Sessions:
    """Any thread may note what it saw, since a note only adds to a suite. `judge` comes after them all."""

    def __init__(self, bench: Bench, files: Sequence[File], root: Path) -> None:
        self._bench = bench
        self._lock = threading.Lock()
        self._suites: dict[str | None, _Suite] = {}
        in_suites = [file for file in files if file.is_in_suite]
        for configuration in dict.fromkeys(file.configuration for file in in_suites):
            members = [file for file in in_suites if file.configuration == configuration]
            self._suites[configuration] = _Suite(named_for([file.target for file in members], root), members)

    def note_collection(self, file: File, collection: Collection, *, is_script: bool) -> None:
        """Call it once the file's tests are stored as pending."""
        if file.is_in_suite and collection["tests"]:
            self._join(file, collection, is_script=is_script)

    def note_without_tests(self, file: File, collecting: Ending) -> None:
        """Note a file that pytest only imports. That can still count for a gate, or spoil the session's end."""
        if file.is_in_suite and "collection" in collecting.report:
            self._join(file, collecting.report["collection"], is_script=False)
            self.note_ending(file, collecting)

    def _join(self, file: File, collection: Collection, *, is_script: bool) -> None:
        suite = self._suites[file.configuration]
        if file.id in self._bench.provisioned.repro_layers:
            suite.is_whole = False
        else:
            suite.tests[file.id] = collection["tests"]
        if is_script:
            suite.has_script = True
        if collection["has_gate"]:
            suite.has_gate = True
        # The results that --resume keeps do not show how their sessions ended.
        if self._bench.earlier.is_unsettled(self._bench.key(suite.repro, suite.repro.id)):
            self._doubt(suite)

    def note_uncollected(self, file: File) -> None:
        if file.is_in_suite:
            self._suites[file.configuration].is_whole = False

    def note_test(self, file: File, test: str, ending: Ending) -> None:
        if file.is_in_suite and ending.verdict.outcome in _END_A_PROCESS:
            self._suites[file.configuration].fatal_tests.add(test)
        self.note_ending(file, ending)

    def note_ending(self, file: File, ending: Ending) -> None:
        """Note how one of the split sessions ended."""
        failure = verdicts.of_session(ending.report)
        if failure is None:
            return
        if file.is_in_suite:
            suite = self._suites[file.configuration]
            if not failure.is_gate:
                suite.failure_of_a_part = failure
            self._doubt(suite)
        elif not failure.is_gate:  # a gate is for the suite, to which a script does not belong
            message = f"{AFTER_UNCALLED_TESTS}: {failure.message}"
            self._bench.record(file.repro, file.id, replace(failure, message=message))

    def judge(self) -> None:
        for suite in self._suites.values():
            if (suite.has_gate or suite.is_in_doubt) and not self._bench.has_stopped:
                verdict = replace(self._verdict_on(suite), reads=None)
                self._bench.record(suite.repro, suite.repro.id, verdict)

    def _doubt(self, suite: _Suite) -> None:
        with self._lock:
            if not suite.is_in_doubt:
                suite.is_in_doubt = True
                self._bench.recorder.expect(suite.repro, [suite.repro.id])

    def _verdict_on(self, suite: _Suite) -> Verdict:
        files = [file for file in suite.files if file.id in suite.tests]
        if not files:
            return _not_judged(suite, "each of its files has dependencies of its own")
        log.debug("[%s] running %s in one session, to see how that ends", self._bench.cell_id, suite.repro.id)
        request = suite_request(JobKind.SESSION, files, self._left_out(suite, files), has_script=suite.has_script)
        *cases, session = self._bench.client.run(request, suite.repro.id)
        verdict = session.verdict

        if cases and "code" in cases[-1].report:
            test, verdict = cases[-1].report["test"], cases[-1].verdict
            message = f"in one process with the other tests, {test} ends the session: {verdict.message}"
            return replace(verdict, message=message, generic_message=False)
        if verdict.outcome is Outcome.NOT_RUN:
            return _not_judged(suite, verdict.message, verdict.log)
        if verdict.is_gate and (suite.fatal_tests or not suite.is_whole):
            return _not_judged(suite, "its gate fails without the tests that cannot run in one process", verdict.log)
        if verdict.outcome is Outcome.PASS and all(case.verdict.outcome is Outcome.SKIP for case in cases):
            return replace(verdict, outcome=Outcome.SKIP, message="every test was skipped", passes=0)
        return verdict

    def _left_out(self, suite: _Suite, files: Sequence[File]) -> list[str]:
        left_out = list(suite.fatal_tests)
        for file in files:
            for test in suite.tests[file.id]:
                names = (test["id"], self._bench.recorder.stored_name(test["id"]))
                is_selected = any(map(file.repro.selects, names)) and self._bench.admits(test["id"])
                if not is_selected or self._bench.unmet(test["needs"]):
                    left_out.append(test["id"])
        return left_out


def _not_judged(suite: _Suite, reason: str, output: str = "") -> Verdict:
    return suite.failure_of_a_part or Verdict(Outcome.NOT_RUN, f"{NOT_JUDGED}: {reason}", log=output)


def named_for(targets: Sequence[Target], root: Path) -> Repro:
    """Return the file or the folder that was named. For several, it is the folder that holds them all."""
    first = targets[0]
    path = Path(os.path.commonpath([target.path for target in targets]))
    if path != first.path and root.is_relative_to(path):  # its rerun command would run every script there is
        path = first.path
    if path == first.path and not first.is_folder:
        return first.files[0]
    return Repro(id_of(path, root), path)
