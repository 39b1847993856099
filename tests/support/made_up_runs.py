"""Runs that never happened, for tests. Nothing made here may be published.

old, new = cell(torch="2.3.1"), cell(torch="2.5.1", cuda="12.4", driver="535.104.05")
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

AXES = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu", "packages", "env")


def cell(id=None, *, declared=None, unconfirmed=(), warnings=(), **observed):
    """A cell that ran. It declares what it observed, unless told otherwise."""
    on_gpu = any(observed.get(axis) for axis in ("cuda", "rocm"))
    if declared is None:
        declared = {axis: str(value).partition("+")[0] for axis, value in observed.items() if isinstance(value, str)}
        for group in ("env", "packages"):
            declared |= {f"{group}.{name}": value for name, value in observed.get(group, {}).items()}
        declared |= {"gpus": str(observed.get("gpus", 1))} if on_gpu else {}
        declared = dict(
            make_cell({axis: declared[axis] for axis in declared if axis.partition(".")[0] in AXES}).declared
        )
    blank = dict.fromkeys(("torch", "cuda", "rocm", "driver", "gpu"))
    observed = {**blank, "python": "3.11.7", "gpus": int(on_gpu), "backend": "local", **observed}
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
    return CellRecord(id, declared, Status.NOT_RUN, _as_state(reason))


def broken(id, reason, **declared):
    return CellRecord(id, declared, Status.ERROR, reason)


def result(on, repro, outcome="pass", message="", **more):
    usual = {
        "source": _digest(repro.partition("::")[0]),
        "isolation": "fork",
        "used_gpu": True if on.observed["gpus"] else None,
        "runs": int(outcome in MEASURED),
        "passes": int(outcome == "pass"),
    }
    return Result(on.id, on.stack, repro, outcome=Outcome(outcome), message=_as_state(message), **usual | more)


def run(cells, results, *, day="2026-03-01", finished=True, **header):
    ended = f"{day}T02:10:00Z" if finished else None
    return Run(Header(new_run_id(), f"{day}T02:00:00Z", **header), list(cells), list(results), ended)


def store(made, folder, logs=None, sources=None):
    """Writes a run and reads it back. `logs` is keyed by repro or by cell id, and `sources` by file."""
    logs = logs or {}
    planned = {one.id: not_run(one.id, "the run ended first", **one.declared) for one in made.cells}
    writer = RunWriter(folder, made.header, list(planned.values()))

    def with_log(record, cell_id, name):
        if name not in logs:
            return record
        return dataclasses.replace(record, log=writer.add_log(cell_id, f"{record.stack}/{name}", logs[name]))

    writer.add(*(with_log(one, one.id, one.id) for one in made.cells))
    writer.add(*(with_log(one, one.cell, one.repro) for one in made.results))
    for file, text in (sources or {}).items():
        writer.add_source(_digest(file), text)
    if made.finished:
        writer.finish(made.finished)
    return read_run(writer.folder)


def fleet(cells, files, cases=1, *, seed=0, **header):
    """A run of any size, in which a third of the files fail below some driver or above some torch."""
    stacks = [
        cell(torch=f"2.{3 + n // 20}.1", cuda=("11.8", "12.4")[n // 10 % 2], gpus=1 + n % 2, gpu="NVIDIA A100",
             driver=f"{(525, 535, 550, 570, 580)[n // 2 % 5]}.60.13")
        for n in range(cells)
    ]  # fmt: skip
    chance = random.Random(seed)
    results = []
    for file in range(files):
        faulty, known = chance.random() < 1 / 3, f"issue-{file}" if chance.random() < 0.7 else None
        for case in range(cases):
            name = f"repro/script_{file}.py" if cases == 1 else f"repro/test_op_{file}.py::test_values[{case}]"
            for n, on in enumerate(stacks):
                fails = faulty and case % 4 == 0 and (n // 2 % 5 == 0 if file % 2 else n >= cells * 0.8)
                verdict = ("fail", f"RuntimeError: made-up fault {file}") if fails else ()
                results.append(result(on, name, *verdict, known=known if fails else None))
    return run(stacks, results, **header)


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _as_state(text):
    return Absence(text) if text in list(Absence) else text
