"""20 GPU repros, one at a time, against a fresh process for each. Run it with the Python that has torch."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, check_at_least, median_seconds, output_of
from _workload import write_repros

COUNT = 20


def run_repromatrix(project: Path) -> None:
    command = [*REPROMATRIX, "run", "--interpreter", sys.executable, "--format=json"]
    results = json.loads(output_of(command, project))["results"]
    assert len(results) == COUNT
    for result in results:
        assert result["outcome"] == "pass"
        assert result["used_gpu"] is True


def run_fresh_processes(project: Path, files: list[Path], *, scripts: bool) -> None:
    runner = [sys.executable] if scripts else [sys.executable, "-m", "pytest", "-q"]
    for file in files:
        output_of([*runner, file], project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scripts", action="store_true", help="plain scripts in place of pytest files")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        files = write_repros(project / "repro", COUNT, "cuda", scripts=options.scripts)
        run_repromatrix(project)  # to warm the caches
        rivals = {
            "repromatrix": partial(run_repromatrix, project),
            "a fresh process for each": partial(run_fresh_processes, project, files, scripts=options.scripts),
        }
        forked, fresh = median_seconds(rivals, options.rounds)

    holds = check_at_least("times faster than a fresh process for each", fresh / forked, 2.5)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
