"""Notices, in a plain run, that passing cells printed different numbers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Result, Run
from repromatrix.results.store import read_log
from repromatrix.stack.observed import fields
from repromatrix.triage.compare.output import Output, first_other_number
from repromatrix.triage.compare.printed import read_output

MOST_LOGS = 2000  # it must not slow a large suite's run
LONGEST_LOG = 8192  # characters that are read of each
# Where pytest's own account starts: a heading, its progress in percent, or its closing line.
_PYTESTS_OWN = re.compile(r"^(?:={3,} |.*\[ *\d+%\]$|\d+ (?:passed|deselected)\b)", re.MULTILINE)


def repros_with_other_numbers(run: Run) -> Iterator[str]:
    passes: defaultdict[str, list[Result]] = defaultdict(list)
    for result in [result for result in run.results if result.outcome is Outcome.PASS and result.log]:
        passes[result.repro].append(result)
    stacks = {(cell.id, cell.stack): fields(cell.observed) for cell in run.cells}

    room = MOST_LOGS
    for repro, results in passes.items():
        if not 1 < len(results) <= room:
            continue
        room -= len(results)
        by_text = {_printed_by(run, result): stacks[result.cell, result.stack] for result in results}
        if len(by_text) > 1:
            first, *others = (Output([read_output(text, stack)], stack) for text, stack in by_text.items())
            if any(first_other_number(first, other) for other in others):
                yield repro


def _printed_by(run: Run, result: Result) -> str:
    text = read_log(run, result.log) or ""
    if len(text) > LONGEST_LOG:
        text = text[:LONGEST_LOG].rpartition("\n")[0]
    return text if result.repro == result.file else _PYTESTS_OWN.split(text, maxsplit=1)[0]
