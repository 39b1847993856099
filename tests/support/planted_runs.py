"""Runs whose outcomes follow a rule that a test plants. Nothing in them was measured."""

import itertools
import json

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import CellRecord, Header, Result, Run, Status
from repromatrix.results.store import RunWriter, new_run_id


def cell(name=None, *, declared=None, **observed):
    """`env` and `packages` are maps, as in an observed stack. A driver or a CUDA makes it a GPU cell."""
    observed.setdefault("gpus", 1 if {"driver", "cuda", "rocm"} & observed.keys() else 0)
    if declared is None:
        declared = {
            f"{family}.{key}": value
            for family in ("env", "packages")
            for key, value in observed.get(family, {}).items()
        }
    stack = json.dumps(observed, sort_keys=True)
    return CellRecord(
        name or "-".join(map(str, observed.values())), declared, Status.RAN, stack=stack, observed=observed
    )


def grid(**axes):
    return [cell(**dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]


def result(record, outcome, message=None, *, repro="bug.py", source="1", **more):
    message = ("" if outcome == "pass" else "RuntimeError: no") if message is None else message
    more.setdefault("used_gpu", True if record.observed.get("gpus") else None)
    return Result(record.id, record.stack, repro, source, Outcome(outcome), message, **more)


def run_of(cells, results):
    return Run(Header(new_run_id(), "2026-01-01T00:00:00Z"), list(cells), list(results), "2026-01-01T00:01:00Z")


def planted(cells, fails):
    """`fails` takes what was observed."""
    return run_of(cells, [result(one, "fail" if fails(one.observed) else "pass") for one in cells])


def store(run, results):
    writer = RunWriter(results, run.header, run.cells)
    writer.add(*run.results)
    writer.finish()
    return run.header.run
