"""`plan` on 10,000 cells, and `report`, `explain` and the site on 100,000 made-up results, beside a tenth of that."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import ENVIRON, REPROMATRIX, medians, verdict

from repromatrix.results import store
from repromatrix.results.records import CellRecord, Header, Result

COMMANDS = {
    "plan": ["plan"],
    "report": ["report"],
    "report as JSON": ["report", "--format=json"],
    "explain": ["explain"],
    "the site": ["report", "--format=html", "-o", "site"],
}
REPROS = 500


def write_project(folder: Path, tenths: int) -> None:
    """For each tenth, 1,000 cells to plan and 20 cells of results. One repro in ten fails from some release on."""
    folder.mkdir()
    axes = {"torch": "2.3..2.12", "cuda": ["cpu"], "env": {"A": list(range(100)), "B": list(range(tenths))}}
    (folder / "matrix.yaml").write_text(json.dumps({"matrix": axes}))
    writer = store.RunWriter(folder / "results", Header(store.new_run_id(), store.now()), [])
    for number in range(20 * tenths):
        minor, name = number % 10, f"cell{number}"
        declared = {"torch": f"2.{minor}.0", "env.A": str(number // 10)}
        observed = {"torch": f"2.{minor}.0+cpu", "python": "3.11.7", "gpus": 0, "env": {"A": declared["env.A"]}}
        writer.add(CellRecord(name, declared, "ran", stack=name, observed=observed))
        for repro in range(REPROS):
            outcome, message = (
                ("fail", f"ValueError: {repro}") if repro % 10 == 0 and minor > repro % 9 else ("pass", "")
            )
            writer.add(
                Result(name, name, f"repro/test_{repro // 10}.py::test[{repro}]", "source", outcome, message, runs=1)
            )
    writer.finish()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    megabytes: dict[Path, float] = {}

    def measure(arguments: list[str], folder: Path) -> None:
        with subprocess.Popen([*REPROMATRIX, *arguments], cwd=folder, env=ENVIRON, stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, arguments
        megabytes[folder] = usage.ru_maxrss / 1000

    checks = []
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        write_project(small, 1)
        write_project(large, 10)
        for label, arguments in COMMANDS.items():
            rivals = {
                f"{label}, a tenth": partial(measure, arguments, small),
                label: partial(measure, arguments, large),
            }
            tenth, whole = medians(rivals, rounds).values()
            checks.append(verdict(f"{label}, times as long", whole / tenth, at_most=12))
            checks.append(verdict(f"{label}, times the memory", megabytes[large] / megabytes[small], at_most=12))
            checks.append(verdict(f"{label}, MB", megabytes[large], at_most=500))
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
