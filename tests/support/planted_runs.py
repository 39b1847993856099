"""Runs whose outcomes follow a rule that a test plants. Nothing in them was measured."""

import itertools
import json

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import CellRecord, Header, Result, Run, Status
from repromatrix.results.store import RunWriter, new_run_id


def cell(name=None, *, declared=None, **observed):
    """Return a cell that ran. `env` and `packages` are maps, and a driver, CUDA or ROCm makes it a GPU cell."""
    on_gpu = any(axis in observed for axis in ("driver", "cuda", "rocm"))
    observed.setdefault("gpus", 1 if on_gpu else 0)
    if declared is None:
        declared = _variables_and_packages(observed)
    if name is None:
        name = "-".join(str(value) for value in observed.values())
    stack = json.dumps(observed, sort_keys=True)
    return CellRecord(name, declared, Status.RAN, stack=stack, observed=observed)


def _variables_and_packages(observed):
    declared = {}
    for family in ("env", "packages"):
        for key, value in observed.get(family, {}).items():
            declared[f"{family}.{key}"] = value
    return declared


def grid(**axes):
    """Return a cell for each combination of the axes' values."""
    cells = []
    for values in itertools.product(*axes.values()):
        observed = dict(zip(axes, values, strict=True))
        cells.append(cell(**observed))
    return cells


def result(record, outcome, message=None, *, repro="bug.py", source="1", **fields):
    outcome = Outcome(outcome)
    if message is None:
        message = "" if outcome is Outcome.PASS else "RuntimeError: no"
    if record.observed.get("gpus"):
        fields.setdefault("used_gpu", True)
    return Result(record.id, record.stack, repro, source, outcome, message, **fields)


def run_of(cells, results):
    header = Header(new_run_id(), started="2026-01-01T00:00:00Z")
    return Run(header, list(cells), list(results), finished="2026-01-01T00:01:00Z")


def planted(cells, fails):
    """Return a run of one repro, which fails on each cell for whose observed stack `fails` is true."""
    results = []
    for record in cells:
        outcome = Outcome.FAIL if fails(record.observed) else Outcome.PASS
        results.append(result(record, outcome))
    return run_of(cells, results)


def store(run, results_folder):
    """Write the run, and return its id."""
    writer = RunWriter(results_folder, run.header, run.cells)
    writer.add(*run.results)
    writer.finish()
    return run.header.run
