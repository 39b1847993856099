"""A run for a spreadsheet: a row for each result, and one for each cell that has none or is an error."""

from __future__ import annotations

import csv
import io
import re

from repromatrix.results.records import CellRecord, Run
from repromatrix.util.text import one_line

OBSERVED = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu", "backend")
CELL = ("cell", "stack", "status", "reason", "declared", *OBSERVED, "unconfirmed", "warnings")
RESULT = ("repro", "outcome", "message", "known", "looks_like", "not_reproduced", "used_gpu", "isolation", "runs",
          "passes", "seconds", "source", "log")  # fmt: skip

# Also after a semicolon, which is the separator in much of Europe, and in the full-width forms that Excel accepts.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])')


def render(run: Run) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*CELL, *RESULT, "run", "finished", "simulated"])
    ending = [_field(value) for value in (run.header.run, run.finished, run.header.simulated)]
    cells = {(cell.id, cell.stack): _cell_fields(cell) for cell in run.cells}
    with_results = set()
    for result in sorted(run.results, key=lambda result: (result.cell, result.stack, result.repro)):
        with_results.add(key := (result.cell, result.stack))
        start = cells.get(key) or [*map(_field, key), *[""] * (len(CELL) - 2)]
        writer.writerow([*start, *(_field(getattr(result, name)) for name in RESULT), *ending])
    for cell in run.cells:
        if cell.status != "ran" or (cell.id, cell.stack) not in with_results:
            said = {
                "outcome": "error" if cell.status == "error" else "not-run",
                "message": cell.reason,
                "log": cell.log,
            }
            writer.writerow([*cells[cell.id, cell.stack], *(_field(said.get(name)) for name in RESULT), *ending])
    return text.getvalue()


def _cell_fields(cell: CellRecord) -> list[str]:
    declared = ",".join(f"{axis}={value}" for axis, value in cell.declared.items())
    observed = [cell.observed.get(name) for name in OBSERVED]
    values = [cell.id, cell.stack, cell.status, cell.reason, declared, *observed, cell.unconfirmed, cell.warnings]
    return [_field(value) for value in values]


def _field(value: object) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if text.isalnum() else _FORMULA.sub(r"\1'", one_line(text))
