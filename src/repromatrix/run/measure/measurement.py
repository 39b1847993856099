"""The measuring of one cell, from top to bottom."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from repromatrix.incell.wire import Outcome
from repromatrix.matrix.settings import Isolation
from repromatrix.repros.discover import Target
from repromatrix.results.records import Absence
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.inputs import Inputs
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.deselected import record_deselected, record_vanished
from repromatrix.run.measure.examine import Examiner
from repromatrix.run.measure.files import File, find_files
from repromatrix.run.measure.sessions import Sessions, named_for
from repromatrix.run.measure.suite import NO_TESTS, SuiteRun
from repromatrix.run.measure.tests import TestRunner, Tests
from repromatrix.run.selection import with_holders
from repromatrix.util.threads import start_workers


def measure(bench: Bench, inputs: Inputs) -> None:
    settings = inputs.settings
    targets = [target for target in inputs.targets if bench.selection.admits_part_of(bench.cell_id, target.id)]
    repros = [target for target in targets if not target.is_suite]
    suites = [target for target in targets if target.is_suite]

    if repros:
        isolation = _as_the_cell_can(bench, settings.repro_isolation, in_place_of_xdist=Isolation.FRESH)
        _measure_file_by_file(bench, repros, inputs.root, isolation)
    if suites:
        isolation = _as_the_cell_can(bench, settings.suite_isolation, in_place_of_xdist=Isolation.SESSION)
        if isolation in (Isolation.FORK, Isolation.FRESH):
            _measure_file_by_file(bench, suites, inputs.root, isolation)
            _record_if_empty(bench, suites, inputs.root)
        else:
            SuiteRun(bench, suites, inputs.root, isolation).run()

    if bench.has_stopped:
        bench.recorder.give_up(Absence.STOPPED)
    record_vanished(bench, targets, inputs.root)
    if inputs.own_pytest_args is not None:
        record_deselected(bench, inputs.targets, inputs.root, inputs.own_pytest_args)


def _as_the_cell_can(bench: Bench, wanted: Isolation, *, in_place_of_xdist: Isolation) -> Isolation:
    substitute = {Isolation.FORK: Isolation.FRESH, Isolation.XDIST: in_place_of_xdist}.get(wanted)
    if bench.client.can_fork or substitute is None:
        return wanted
    bench.recorder.say_once(f"isolation `{wanted}` is only for Linux, so `{substitute}` is used")
    return substitute


def _measure_file_by_file(bench: Bench, targets: Sequence[Target], root: Path, isolation: Isolation) -> None:
    files = find_files(bench, targets, root)
    for file in files:
        if not file.is_helper:
            bench.recorder.expect(file.repro, [file.id])
    sessions = Sessions(bench, files, root)
    tests = _examine(Examiner(bench, sessions, root, isolation), files, bench.at_once)
    TestRunner(bench, sessions, isolation).run(tests)
    sessions.judge()


def _record_if_empty(bench: Bench, suites: Sequence[Target], root: Path) -> None:
    """Give a suite without tests a row, or the repros beside it would make the table look complete."""
    paths = {suite.id for suite in suites}
    has_results = any(not paths.isdisjoint(with_holders(name)) for name in bench.recorder.results)
    if not has_results and not bench.selection.narrows:
        suite = named_for(suites, root)
        bench.record(suite, suite.id, Verdict(Outcome.NOT_RUN, NO_TESTS))


def _examine(examiner: Examiner, files: Sequence[File], at_once: int) -> list[Tests]:
    """Run the scripts and collect the tests. Return the tests that have yet to run, in the order of the files."""
    tests_by_file: dict[str, Tests | None] = {file.id: None for file in files}

    def examine(file: File) -> None:
        tests_by_file[file.id] = examiner.examine(file)

    start_workers(examine, files, at_once).join()
    return [tests for tests in tests_by_file.values() if tests and tests.ids]
