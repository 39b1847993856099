"""A run for a spreadsheet: a row for each result, and one for each cell that has none or did not run to its end."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter

from repromatrix.incell.wire import Outcome
from repromatrix.matrix.axes.system import system_in_words
from repromatrix.results.records import CellRecord, Result, Run, Status
from repromatrix.util.text import one_line

OBSERVED_FIELDS = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu", "backend")
CELL_FIELDS = ("cell", "stack", "status", "reason", "declared", *OBSERVED_FIELDS, "unconfirmed", "warnings")
RESULT_FIELDS = (
    "repro",
    "outcome",
    "message",
    "known",
    "looks_like",
    "not_reproduced",
    "used_gpu",
    "isolation",
    "runs",
    "passes",
    "seconds",
    "source",
    "log",
)
RUN_FIELDS = ("run", "finished", "simulated")
SYSTEM_FIELD = "os"  # last, since programs may count the columns before it

_result_values = attrgetter(*RESULT_FIELDS)
_BEFORE_A_FORMULA = re.compile(
    r"""
    (^|;)  # a semicolon starts a field too: it is the separator in much of Europe
    (?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])  # Excel also accepts the full-width forms
    """,
    re.VERBOSE,
)


def render(run: Run) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*CELL_FIELDS, *RESULT_FIELDS, *RUN_FIELDS, SYSTEM_FIELD])
    run_fields = _fields([run.header.run, run.finished, run.header.simulated])
    systems = {(cell.id, cell.stack): _fields([system_in_words(cell.observed)]) for cell in run.cells}
    for key, row in _rows(run):
        writer.writerow(row + run_fields + systems.get(key, [""]))
    return text.getvalue()


def _rows(run: Run) -> Iterator[tuple[tuple[str, str | None], list[str]]]:
    """Yield each row with its cell and stack."""
    # Each cell's fields are made once, since it may have thousands of rows.
    cell_fields = {(cell.id, cell.stack): _cell_fields(cell) for cell in run.cells}
    with_results = set()
    for result in sorted(run.results, key=attrgetter("cell", "stack", "repro")):
        key = (result.cell, result.stack)
        with_results.add(key)
        start = cell_fields.get(key) or _unrecorded_cell_fields(result)
        yield key, start + _fields(_result_values(result))

    for cell in run.cells:
        if cell.status != Status.RAN or (cell.id, cell.stack) not in with_results:
            yield (cell.id, cell.stack), cell_fields[cell.id, cell.stack] + _in_place_of_a_result(cell)


def _cell_fields(cell: CellRecord) -> list[str]:
    declared = ",".join(f"{axis}={value}" for axis, value in cell.declared.items())
    values: list[object] = [cell.id, cell.stack, cell.status, cell.reason, declared]
    values += [cell.observed.get(name) for name in OBSERVED_FIELDS]
    values += [cell.unconfirmed, cell.warnings]
    return _fields(values)


def _unrecorded_cell_fields(result: Result) -> list[str]:
    """Return the cell's fields for a result whose cell is missing from the run."""
    values = {"cell": result.cell, "stack": result.stack}
    return _fields(values.get(name) for name in CELL_FIELDS)


def _in_place_of_a_result(cell: CellRecord) -> list[str]:
    outcome = Outcome.ERROR if cell.status == Status.ERROR else Outcome.NOT_RUN
    values = {"outcome": outcome, "message": cell.reason, "log": cell.log}
    return _fields(values.get(name) for name in RESULT_FIELDS)


def _fields(values: Iterable[object]) -> list[str]:
    return [_field(value) for value in values]


def _field(value: object) -> str:
    """Return a value as text that no spreadsheet will take for a formula."""
    if value is None or value == "":
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    text = str(value)
    if text.isalnum():  # most fields are, and this spares them the regular expressions
        return text
    return _BEFORE_A_FORMULA.sub(r"\1'", one_line(text))
