"""Accounts for the tests that a run's own flags have lost, so that each reads "not run"."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.incell.wire import JobKind, Outcome, Request
from repromatrix.repros.discover import Target
from repromatrix.results.records import Absence
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import File, find_files, read_if_possible
from repromatrix.run.measure.sessions import named_for, suite_request
from repromatrix.run.measure.suite import request_for_suites
from repromatrix.run.selection import with_holders

log = logging.getLogger(__name__)

VANISHED = "it failed before, and pytest no longer collects it. Run without --failed"


def record_deselected(bench: Bench, targets: Sequence[Target], root: Path, own_arguments: Sequence[str]) -> None:
    """Store what --pytest-args or its variable left out. `own_arguments` are the matrix file's."""
    log.debug("[%s] asking pytest what it takes with only the matrix file's arguments", bench.cell_id)
    as_in_the_file = replace(bench, client=bench.client.with_pytest_args(own_arguments))
    repros = [target for target in targets if not target.is_suite]
    suites = [target for target in targets if target.is_suite]
    names = _left_out_of_repros(bench, as_in_the_file, repros, root)
    if suites:
        names += _left_out_of_suites(as_in_the_file, suites, root)
    _record_not_run(bench, names, Absence.DESELECTED, targets, root)


def record_vanished(bench: Bench, targets: Sequence[Target], root: Path) -> None:
    """Store the tests that --failed did not find again, since they were renamed or deleted."""
    selection = bench.selection
    if selection.failures is None or selection.keyword or bench.has_stopped:
        return
    chosen = {target.id for target in targets}
    tests = [name for name in sorted(selection.failures[bench.cell_id]) if "::" in name]
    wanted = [test for test in tests if not chosen.isdisjoint(with_holders(test))]
    results = bench.recorder.results
    failed_as_a_whole = {name for name, result in results.items() if result.is_new or result.failed}
    wanted = [test for test in wanted if failed_as_a_whole.isdisjoint(with_holders(test))]
    _record_not_run(bench, _without_results(wanted, bench), VANISHED, targets, root)


def _record_not_run(bench: Bench, names: Sequence[str], reason: str, targets: Sequence[Target], root: Path) -> None:
    files = {repro.id: repro for target in targets for repro in target.files}
    for name in names:
        file = name.partition("::")[0]
        if file not in files:
            files[file] = read_if_possible(root / file, root)
        if name == file or files[file].selects(name):
            bench.record(files[file], name, Verdict(Outcome.NOT_RUN, reason))


def _left_out_of_suites(as_in_the_file: Bench, suites: Sequence[Target], root: Path) -> list[str]:
    names = _collected(as_in_the_file, request_for_suites(JobKind.SUITE, suites))
    if names is None:  # so nothing shows that the run was whole
        return [named_for(suites, root).id]
    return _without_results(names, as_in_the_file)


def _left_out_of_repros(bench: Bench, as_in_the_file: Bench, targets: Sequence[Target], root: Path) -> list[str]:
    files = find_files(as_in_the_file, targets, root)
    files_with_results = {result.file for result in bench.recorder.results.values()}
    left_out = [file.id for file in files if not file.is_helper and file.id not in files_with_results]

    by_configuration: dict[str | None, list[File]] = defaultdict(list)
    for file in files:
        if file.is_in_suite:
            by_configuration[file.configuration].append(file)
    for members in by_configuration.values():
        request = suite_request(JobKind.SUITE, members, [], has_script=True)
        names = _collected(as_in_the_file, request)
        if names is None:
            names = [file.id for file in members]
        if missing := _without_results(names, bench):
            # A test that its script calls has no result of its own, though pytest takes it.
            still_taken = set(_collected(bench, request) or ())
            left_out += [name for name in missing if name not in still_taken]
    return left_out


def _collected(bench: Bench, request: Request) -> list[str] | None:
    """Return the ids of the tests, and of the folders, files and classes whose tests pytest could not get at.

    Return None if pytest cannot list them.
    """
    uncollected: list[str] = []
    while True:
        *cases, last = bench.client.run({**request, "lists_only": True, "broken": uncollected}, "the list of tests")
        failed = [case for case in cases if "test" in case.report and case.verdict.outcome is not Outcome.PASS]
        new = [case.report["test"] for case in failed if case.report["test"] not in uncollected]
        uncollected = [*uncollected, *new]
        if collection := last.report.get("collection"):
            tests = [test["id"] for test in collection["tests"]]
            bench.recorder.name_tests(tests)
            return [*uncollected, *tests]
        if not new:
            return None


def _without_results(names: Sequence[str], bench: Bench) -> list[str]:
    """Leave out those with a result, and those in a file or a class that failed or was skipped as a whole."""
    results = bench.recorder.results
    missing = []
    for name in names:
        own_name, *holders = with_holders(bench.recorder.stored_name(name))
        # Not a folder's result, which may be that of a gate.
        outcomes = {results[holder].outcome for holder in holders[: name.count("::")] if holder in results}
        if own_name not in results and outcomes <= {Outcome.PASS, Outcome.NOT_RUN}:
            missing.append(name)
    return missing
