"""20 GPU repros, one at a time, against a fresh process for each. Run it with the Python that has torch."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from _timing import REPROMATRIX, call, medians, verdict
from _workload import write_repros

COUNT = 20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scripts", action="store_true", help="plain scripts in place of pytest files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = write_repros(folder / "repro", COUNT, "cuda", scripts=options.scripts)
        runner = [sys.executable] if options.scripts else [sys.executable, "-m", "pytest", "-q"]

        def ours() -> None:
            report = json.loads(call([*REPROMATRIX, "run", "--interpreter", sys.executable, "--format=json"], folder))
            assert [(one["outcome"], one["used_gpu"]) for one in report["results"]] == [("pass", True)] * COUNT

        ours()
        rivals = {
            "repromatrix": ours,
            "a fresh process for each": lambda: [call([*runner, one], folder) for one in files],
        }
        forked, fresh = medians(rivals, options.rounds).values()
    return 0 if verdict("times faster than a fresh process for each", fresh / forked, at_least=6) else 1


if __name__ == "__main__":
    sys.exit(main())
