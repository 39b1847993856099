"""A run as JSON, in the published format."""

from __future__ import annotations

import json
from collections.abc import Mapping

from repromatrix.results.records import FORMAT, CellRecord, Result, Run
from repromatrix.results.store import as_dict


def document(run: Run) -> dict[str, object]:
    header = run.header
    return {
        "format": FORMAT,
        "run": header.run,
        "started": header.started,
        "finished": run.finished,
        "simulated": header.simulated,
        "partial": header.partial,
        "known_issues": header.known_issues,
        "cells": [_without(cell, "named", "projects", "allows_failure") for cell in run.cells],
        "results": [_without(result, "stamp") for result in run.results],
    }


def render(run: Run) -> str:
    """Return the document with a line for each cell and result, which is quick to write and suits grep and diff."""
    members = []
    for key, value in document(run).items():
        members.append(f'  "{key}": {_dump(value)}')
    return "{\n" + ",\n".join(members) + "\n}\n"


def _without(record: CellRecord | Result, *private_fields: str) -> Mapping[str, object]:
    fields = as_dict(record)
    for name in private_fields:
        del fields[name]
    return fields


def _dump(value: object) -> str:
    if not isinstance(value, list) or not value:
        return json.dumps(value)
    items = ",\n    ".join(map(json.dumps, value))
    return f"[\n    {items}\n  ]"
