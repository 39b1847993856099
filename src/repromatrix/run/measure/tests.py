"""Runs the tests that pytest has collected, as the `isolation` setting says."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.incell.wire import JobKind, Request
from repromatrix.matrix.settings import Isolation
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import Ending
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import File
from repromatrix.run.measure.sessions import Sessions, suite_request
from repromatrix.util.threads import start_workers

log = logging.getLogger(__name__)

# A fork costs more the more memory it inherits, and a job can free that of the tests in other blocks.
NEIGHBOURS_IN_A_BLOCK = 2500


@dataclass(frozen=True)
class Tests:
    """Some tests of one file."""

    file: File
    ids: list[str]
    is_script: bool
    refreshed: str | None  # why they need a new interpreter


def pytest_request(bench: Bench, kind: JobKind, file: File, *, is_script: bool) -> Request:
    request = bench.request(kind, file.repro)
    # pytest takes any file that it is started with, whatever its name.
    must_be_named = not file.by_name and (is_script or not file.is_in_suite)
    request["arguments"] = [str(file.repro.path if must_be_named else file.target.path)]
    request["is_script"] = is_script
    return request


class TestRunner:
    def __init__(self, bench: Bench, sessions: Sessions, isolation: Isolation) -> None:
        self._bench = bench
        self._client = bench.client
        self._sessions = sessions
        self._isolation = isolation
        self._to_run_alone: set[str] = set()

    def run(self, waiting: Sequence[Tests]) -> None:
        if self._isolation is Isolation.XDIST and self._bench.provisioned.has_xdist:
            waiting = self._run_together(JobKind.XDIST, waiting)
        elif self._isolation is Isolation.SESSION:
            waiting = self._run_together(JobKind.SUITE, waiting)
        shares = [share for tests in waiting for share in self._shares_of(tests)]
        start_workers(self._run_share, shares, self._bench.at_once).join()

    def _shares_of(self, tests: Tests) -> list[Tests]:
        """Split a file's tests into jobs. Each job collects the file once."""
        may_fork = self._client.can_fork and self._isolation is not Isolation.FRESH and self._bench.repeat == 1
        jobs_per_block = self._bench.at_once if may_fork else NEIGHBOURS_IN_A_BLOCK
        shares = []
        for start in range(0, len(tests.ids), NEIGHBOURS_IN_A_BLOCK):
            block = tests.ids[start : start + NEIGHBOURS_IN_A_BLOCK]
            jobs = min(jobs_per_block, len(block))
            shares += [replace(tests, ids=block[first::jobs]) for first in range(jobs)]
        return shares

    def _run_share(self, tests: Tests) -> None:
        waiting = dict.fromkeys(tests.ids)
        needs_own_job = []
        # A job stops early if a test has changed a file that the next one might read.
        while len(waiting) > 1 and not self._bench.has_stopped:
            endings = self._run_in_forks(replace(tests, ids=list(waiting)))
            if not endings:
                break
            for test, is_recorded in endings.items():
                del waiting[test]
                if not is_recorded:
                    needs_own_job.append(test)
        for test in [*waiting, *needs_own_job]:
            if not self._bench.has_stopped:
                self._run_in_own_job(tests, test)

    def _run_in_forks(self, tests: Tests) -> dict[str, bool]:
        """Collect the file once, and fork for each test. Return whether each test that began got its result."""
        began = {}
        for ending in self._client.stream(self._request(JobKind.FORK_TESTS, tests), tests.file.id):
            report = ending.report
            if "test" in report:
                is_usable = not report.get("abandoned") and not self._must_run_alone(ending)
                began[report["test"]] = is_usable
                if is_usable:
                    self._record(tests.file, report["test"], [ending])
            elif reason := report.get("why_unforkable"):
                log.debug("[%s] collecting %s %s: each test gets a job", self._bench.cell_id, tests.file.id, reason)
        return began

    def _run_in_own_job(self, tests: Tests, test: str) -> None:
        request = self._request(JobKind.TEST, replace(tests, ids=[test]))

        def run_once() -> Ending:
            return self._client.run(request, test, alone=test in self._to_run_alone)[-1]

        self._record(tests.file, test, self._bench.repeated(run_once, lambda ending: ending.verdict))

    def _run_together(self, kind: JobKind, waiting: Sequence[Tests]) -> list[Tests]:
        """Run tests in shared processes. Return what is left: the tests of scripts, and any that did not finish."""
        by_configuration = defaultdict(list)
        for tests in waiting:
            has_own_packages = tests.file.id in self._bench.provisioned.repro_layers
            if tests.file.is_in_suite and not has_own_packages:
                by_configuration[tests.file.configuration].append(tests)
        finished: set[str] = set()
        for suite in by_configuration.values():
            finished |= self._run_suite_together(kind, suite)
        return [replace(tests, ids=[test for test in tests.ids if test not in finished]) for tests in waiting]

    def _run_suite_together(self, kind: JobKind, suite: Sequence[Tests]) -> set[str]:
        """Start a process for each repeat, and a further one whenever a test ends one early."""
        files = {}
        for tests in suite:
            files.update(dict.fromkeys(tests.ids, tests.file))
        has_script = any(tests.is_script for tests in suite)
        repeats: dict[str, list[Ending]] = {test: [] for test in files}
        finished: set[str] = set()
        has_progressed = True
        while has_progressed and not self._bench.has_stopped:
            has_progressed = False
            unfinished = [test for test in files if test not in finished and test not in self._to_run_alone]
            if not unfinished:
                break
            request = suite_request(kind, [tests.file for tests in suite], unfinished, has_script=has_script)
            for ending in self._bench.stream(request, unfinished[0]):
                test = ending.report.get("test")
                if ending.report.get("ended"):
                    self._sessions.note_ending(suite[0].file, ending)
                elif test in repeats and test not in finished:
                    has_progressed = True
                    repeats[test].append(ending)
                    if not self._must_run_alone(ending) and len(repeats[test]) == self._bench.repeat:
                        finished.add(test)
                        self._record(files[test], test, repeats[test])
        return finished

    def _must_run_alone(self, ending: Ending) -> bool:
        if self._client.may_have_clashed(ending):
            self._to_run_alone.add(ending.report["test"])
        return ending.report["test"] in self._to_run_alone

    def _request(self, kind: JobKind, tests: Tests) -> Request:
        request = pytest_request(self._bench, kind, tests.file, is_script=tests.is_script)
        request["tests"] = tests.ids
        if tests.refreshed:
            request["fork"] = False
            request["refreshed"] = tests.refreshed
        return request

    def _record(self, file: File, test: str, repeats: Sequence[Ending]) -> None:
        for ending in repeats:
            self._sessions.note_test(file, test, ending)
        self._bench.record(file.repro, test, verdicts.combine([ending.verdict for ending in repeats]))
