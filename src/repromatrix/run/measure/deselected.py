"""Finds what --pytest-args or REPROMATRIX_PYTEST_ARGS has left out, by asking pytest what it takes without them."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.incell.wire import JobKind, Outcome
from repromatrix.repros.discover import Target
from repromatrix.results.records import Absence
from repromatrix.run.cell.verdicts import Verdict
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.files import File, find_files
from repromatrix.run.measure.sessions import suite_request

log = logging.getLogger(__name__)


def record_deselected(bench: Bench, targets: Sequence[Target], root: Path, own_arguments: Sequence[str]) -> None:
    """Store it as not run, which marks the run as partial. `own_arguments` are the matrix file's."""
    log.debug("[%s] asking pytest what it takes with only the matrix file's arguments", bench.cell_id)
    bench = replace(bench, client=bench.client.with_pytest_args(own_arguments))
    results = dict(bench.recorder.results)
    files_with_results = {result.file for result in results.values()}
    deselected = Verdict(Outcome.NOT_RUN, Absence.DESELECTED)

    files = find_files(bench, targets, root)
    for file in files:
        if not file.is_helper and file.id not in files_with_results:
            bench.record(file.repro, file.id, deselected)
    for file, test in _tests_in(files, bench):
        whole_file = results.get(file.id)
        if whole_file and whole_file.outcome not in (Outcome.PASS, Outcome.NOT_RUN):  # that is why it has no tests
            continue
        if file.repro.selects(test) and bench.recorder.stored_name(test) not in results:
            bench.record(file.repro, test, deselected)


def _tests_in(files: Sequence[File], bench: Bench) -> Iterator[tuple[File, str]]:
    by_configuration: dict[str | None, dict[str, File]] = defaultdict(dict)
    for file in files:
        if file.is_in_suite:
            by_configuration[file.configuration][file.id] = file

    for members in by_configuration.values():
        request = suite_request(JobKind.SUITE, list(members.values()), [], has_script=True)
        request["lists_only"] = True
        *_, ending = bench.client.run(request, "the list of tests")
        collection = ending.report.get("collection")
        tests = collection["tests"] if collection else []
        for test in tests:
            file_id = test["id"].partition("::")[0]
            if test["is_callable"] and file_id in members:
                yield members[file_id], test["id"]
