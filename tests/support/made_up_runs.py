"""Runs that never happened, for tests. Nothing made here may be published.

old = cell(torch="2.3.1")
new = cell(torch="2.5.1", cuda="12.4", driver="535.104.05")
made = run([old, new], [result(old, "a.py"), result(new, "a.py", "fail", "AssertionError: no")])
stored = store(made, tmp_path, logs={"a.py": "Traceback ..."})
"""

import dataclasses
import hashlib
import json
import random

from repromatrix.incell.wire import Outcome
from repromatrix.matrix.ids import cell_id, could_be_generated
from repromatrix.matrix.normalise import make_cell
from repromatrix.results.records import MEASURED, Absence, CellRecord, Header, Result, Run, Status
from repromatrix.results.store import RunWriter, new_run_id, read_run

AXES = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu")
FAMILIES = ("env", "packages")
USUAL_STACK = {
    "torch": None,
    "cuda": None,
    "rocm": None,
    "driver": None,
    "gpu": None,
    "python": "3.11.7",
    "gpus": 0,
    "backend": "local",
}

FLEET_CUDAS = ("11.8", "12.4")
FLEET_DRIVERS = ("525.60.13", "535.60.13", "550.60.13", "570.60.13", "580.60.13")
FAULTY_SHARE = 1 / 3  # of a fleet's files
KNOWN_SHARE = 0.7  # of its faults
NEWEST_SHARE = 0.2  # of its cells: those on which a fault in a new torch shows


def cell(id=None, *, declared=None, unconfirmed=(), warnings=(), **observed):
    """Return a cell that ran. It declares what it observed, unless told otherwise."""
    on_gpu = bool(observed.get("cuda") or observed.get("rocm"))
    if declared is None:
        declared = _declaration_of(observed, on_gpu)
    observed = {**USUAL_STACK, "gpus": int(on_gpu), **observed}
    return CellRecord(
        id or cell_id(declared),
        declared,
        Status.RAN,
        stack=_digest(observed),
        observed=observed,
        unconfirmed=list(unconfirmed),
        warnings=list(warnings),
        named=id is not None and not could_be_generated(id, declared),
    )


def not_run(id, reason, **declared):
    return CellRecord(id, declared, Status.NOT_RUN, _as_absence(reason))


def broken(id, reason, **declared):
    return CellRecord(id, declared, Status.ERROR, reason)


def result(on, repro, outcome="pass", message="", **more):
    """Return a repro's result on the cell `on`."""
    outcome = Outcome(outcome)
    file = repro.partition("::")[0]
    fields = {
        "source": _digest(file),
        "isolation": "fork",
        "used_gpu": True if on.observed["gpus"] else None,
        "runs": int(outcome in MEASURED),
        "passes": int(outcome is Outcome.PASS),
        **more,
    }
    return Result(on.id, on.stack, repro, outcome=outcome, message=_as_absence(message), **fields)


def run(cells, results, *, day="2026-03-01", finished=True, **header):
    started = f"{day}T02:00:00Z"
    ended = f"{day}T02:10:00Z" if finished else None
    return Run(Header(new_run_id(), started, **header), list(cells), list(results), ended)


def store(made, folder, logs=None, sources=None):
    """Write a run and read it back. `logs` is keyed by repro or by cell id, and `sources` by file."""
    logs = logs or {}
    sources = sources or {}
    planned = {record.id: not_run(record.id, Absence.PENDING, **record.declared) for record in made.cells}
    writer = RunWriter(folder, made.header, list(planned.values()))

    def with_log(record, cell_id, name):
        if name not in logs:
            return record
        log = writer.add_log(cell_id, f"{record.stack}/{name}", logs[name])
        return dataclasses.replace(record, log=log)

    cells = [with_log(record, record.id, record.id) for record in made.cells]
    results = [with_log(record, record.cell, record.repro) for record in made.results]
    writer.add(*cells, *results)
    for file, text in sources.items():
        writer.add_source(_digest(file), text)
    if made.finished:
        writer.finish(made.finished)
    return read_run(writer.folder)


def fleet(cells, files, cases=1, *, seed=0, **header):
    """Return a run of any size, in which a third of the files fail on the oldest driver or on the newest torch."""
    stacks = [_fleet_cell(number) for number in range(cells)]
    oldest_driver = {stack.id for stack in stacks if stack.observed["driver"] == FLEET_DRIVERS[0]}
    newest_torch = {stack.id for number, stack in enumerate(stacks) if number >= cells * (1 - NEWEST_SHARE)}
    chance = random.Random(seed)

    results = []
    for file in range(files):
        is_faulty = chance.random() < FAULTY_SHARE
        is_known = chance.random() < KNOWN_SHARE
        known = f"issue-{file}" if is_known else None
        affected = oldest_driver if file % 2 else newest_torch
        for case in range(cases):
            repro = f"repro/test_op_{file}.py::test_values[{case}]"
            if cases == 1:
                repro = f"repro/script_{file}.py"
            shows_the_fault = is_faulty and case % 4 == 0
            for stack in stacks:
                if shows_the_fault and stack.id in affected:
                    results.append(result(stack, repro, "fail", f"RuntimeError: made-up fault {file}", known=known))
                else:
                    results.append(result(stack, repro))
    return run(stacks, results, **header)


def _fleet_cell(number):
    """Return a cell of a fleet. The GPU count changes fastest, then the driver, then CUDA, then torch."""
    rest, extra_gpus = divmod(number, 2)
    rest, driver = divmod(rest, len(FLEET_DRIVERS))
    releases, cuda = divmod(rest, len(FLEET_CUDAS))
    return cell(
        torch=f"2.{3 + releases}.1",
        cuda=FLEET_CUDAS[cuda],
        gpus=1 + extra_gpus,
        gpu="NVIDIA A100",
        driver=FLEET_DRIVERS[driver],
    )


def _declaration_of(observed, on_gpu):
    axes = {}
    for axis, value in observed.items():
        if axis in AXES and isinstance(value, str):
            axes[axis] = value.partition("+")[0]  # without torch's build tag
    for family in FAMILIES:
        for name, value in observed.get(family, {}).items():
            axes[f"{family}.{name}"] = value
    if on_gpu:
        axes["gpus"] = str(observed.get("gpus", 1))
    return dict(make_cell(axes).declared)


def _digest(value):
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _as_absence(text):
    return Absence(text) if text in list(Absence) else text
