"""What one run left out and another has. A merged run stores these as not run, so that every format shows them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Result, Run, folders_of

LEFT_OUT = "left out of every merged run of this stack"

_ByFile = dict[str, dict[str, Result]]  # and then by repro


def with_gaps_marked(runs: list[Run]) -> list[Run]:
    """Return the runs, each with a not-run result for whatever it left out. `join` puts real answers in their place."""
    everything: _ByFile = defaultdict(dict)
    for run in runs:
        for result in run.results:
            everything[result.file][result.repro] = result
    return [replace(run, results=[*run.results, *_gaps(run, everything)]) for run in runs]


def _gaps(run: Run, everything: _ByFile) -> list[Result]:
    files = {(result.cell, result.stack, result.file) for result in run.results}
    repros = {(result.cell, result.stack, result.repro) for result in run.results}
    left_out = set(run.header.left_out)
    whole_stacks = run.whole_stacks
    for cell_id, stack, file in list(files):
        if (cell_id, stack) in whole_stacks:  # there, a folder with no result of its own ended well
            files.update((cell_id, stack, folder) for folder in folders_of(file))
    gaps = []
    for cell in run.cells:
        if cell.stack is None or cell.is_further_column:
            continue
        for file, cases in everything.items():
            if (cell.id, cell.stack, file) not in files:
                missing = [file]
            elif file in left_out or not left_out.isdisjoint(folders_of(file)):
                missing = [case for case in cases if (cell.id, cell.stack, case) not in repros]
            else:
                missing = []  # it ran the whole file, which may have other tests on other stacks
            gaps += [Result(cell.id, cell.stack, name, "", Outcome.NOT_RUN, LEFT_OUT) for name in missing]
    return gaps
