"""A run as JSON, in the published format."""

from __future__ import annotations

import json
from typing import Any

from repromatrix.results.records import FORMAT, Run
from repromatrix.results.store import as_dict


def document(run: Run) -> dict[str, Any]:
    header = run.header
    return {
        "format": FORMAT,
        "run": header.run,
        "started": header.started,
        "finished": run.finished,
        "simulated": header.simulated,
        "known_issues": header.known_issues,
        "cells": [{name: value for name, value in as_dict(cell).items() if name != "named"} for cell in run.cells],
        "results": [as_dict(result) for result in run.results],
    }


def render(run: Run) -> str:
    """One line for each cell and result: quick to write at any size, and kind to grep and diff."""

    def spelt(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {spelt(value)}' for key, value in document(run).items()) + "\n}\n"
