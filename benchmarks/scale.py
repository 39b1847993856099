"""`plan` on 10,000 cells, and `report`, `explain` and the site on 100,000 made-up results, beside a tenth of that."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import ENVIRON, REPROMATRIX, check_at_most, median_seconds

from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Outcome
from repromatrix.results import store
from repromatrix.results.records import CellRecord, Header, Result, Status

COMMANDS = {
    "plan": ["plan"],
    "report": ["report"],
    "report as JSON": ["report", "--format=json"],
    "explain": ["explain"],
    "the site": ["report", "--format=html", "-o", "site"],
}
REPROS = 500
REPROS_PER_FILE = 10
RELEASES = 10
CELLS_PER_TENTH = 20
MOST_GROWTH = 12  # in time and in memory, for ten times the input
MOST_MEGABYTES = 500


def write_matrix(project: Path, tenths: int) -> None:
    """Write a matrix that has 1,000 cells for each tenth."""
    variables = {"A": list(range(100)), "B": list(range(tenths))}
    axes = {"torch": "2.3..2.12", "cuda": ["cpu"], "env": variables}
    (project / "matrix.yaml").write_text(json.dumps({"matrix": axes}))


def made_up_result(cell: str, release: int, number: int) -> Result:
    """Return a pass, except that one repro in ten fails from some release on."""
    outcome = Outcome.PASS
    message = ""
    last_good_release = number % (RELEASES - 1)
    if number % 10 == 0 and release > last_good_release:
        outcome = Outcome.FAIL
        message = f"ValueError: {number}"
    repro = f"repro/test_{number // REPROS_PER_FILE}.py::test[{number}]"
    return Result(cell=cell, stack=cell, repro=repro, source="source", outcome=outcome, message=message, runs=1)


def write_run(project: Path, tenths: int) -> None:
    header = Header(store.new_run_id(), store.now())
    writer = store.RunWriter(project / "results", header, planned=[])
    for cell_number in range(CELLS_PER_TENTH * tenths):
        cell = f"cell{cell_number}"
        variable, release = divmod(cell_number, RELEASES)
        torch = f"2.{release}.0"
        declared = {"torch": torch, "env.A": str(variable)}
        observed = ObservedStack(torch=f"{torch}+cpu", python="3.11.7", gpus=0, env={"A": str(variable)})
        writer.add(CellRecord(cell, declared, Status.RAN, stack=cell, observed=observed))
        for repro_number in range(REPROS):
            writer.add(made_up_result(cell, release, repro_number))
    writer.finish()


def write_project(project: Path, tenths: int) -> None:
    project.mkdir()
    write_matrix(project, tenths)
    write_run(project, tenths)


def peak_megabytes(arguments: list[str], project: Path) -> float:
    """Run repromatrix, and return the most memory that it held."""
    with subprocess.Popen([*REPROMATRIX, *arguments], cwd=project, env=ENVIRON, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return usage.ru_maxrss / 1000


def check_command(label: str, small: Path, large: Path, rounds: int) -> list[bool]:
    """Run one command on both projects, and return whether each bound holds."""
    megabytes: dict[Path, float] = {}

    def run_in(project: Path) -> None:
        megabytes[project] = peak_megabytes(COMMANDS[label], project)

    rivals = {
        f"{label}, a tenth": partial(run_in, small),
        label: partial(run_in, large),
    }
    small_seconds, large_seconds = median_seconds(rivals, rounds)
    return [
        check_at_most(f"{label}, times as long", large_seconds / small_seconds, MOST_GROWTH),
        check_at_most(f"{label}, times the memory", megabytes[large] / megabytes[small], MOST_GROWTH),
        check_at_most(f"{label}, MB", megabytes[large], MOST_MEGABYTES),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    checks = []
    with tempfile.TemporaryDirectory() as temporary:
        small = Path(temporary, "small")
        large = Path(temporary, "large")
        write_project(small, tenths=1)
        write_project(large, tenths=10)
        for label in COMMANDS:
            checks += check_command(label, small, large, rounds)
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
