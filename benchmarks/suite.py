"""A suite of 2,000 empty tests under `isolation: session`, beside plain pytest. It needs no torch."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, check_at_most, median_seconds, output_of

FILES = 20
TESTS_IN_A_FILE = 100
MOST_SLOWDOWN = 2.5


def write_suite(folder: Path) -> None:
    folder.mkdir()
    tests = [f"def test_{number}():\n    pass\n" for number in range(TESTS_IN_A_FILE)]
    for number in range(FILES):
        (folder / f"test_{number}.py").write_text("\n\n".join(tests))


def run_ours(project: Path) -> None:
    command = [*REPROMATRIX, "run", "--tests", "tests", "--interpreter", sys.executable, "-j", "1", "--format=json"]
    results = json.loads(output_of(command, project))["results"]
    assert [result["outcome"] for result in results] == ["pass"] * FILES * TESTS_IN_A_FILE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        write_suite(project / "tests")
        rivals = {
            "repromatrix run --tests": partial(run_ours, project),
            "plain pytest": partial(output_of, [sys.executable, "-m", "pytest", "-q", "tests"], project),
        }
        ours, plain = median_seconds(rivals, rounds)
    return 0 if check_at_most("times as long as plain pytest", ours / plain, MOST_SLOWDOWN) else 1


if __name__ == "__main__":
    sys.exit(main())
