"""One file of 20,000 empty tests under `fork`, beside one of 2,000. It needs no torch."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, check_at_most, median_seconds, output_of

SIZES = (2_000, 20_000)
MOST_GROWTH = 12
TEMPLATE = """\
import pytest


@pytest.mark.parametrize("number", range({size}))
def test_nothing(number):
    pass
"""


def run_tests(project: Path, size: int) -> None:
    command = [*REPROMATRIX, "run", f"test_{size}.py", "--interpreter", sys.executable, "--format=json"]
    results = json.loads(output_of(command, project))["results"]
    assert [result["outcome"] for result in results] == ["pass"] * size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        rivals = {}
        for size in SIZES:
            (project / f"test_{size}.py").write_text(TEMPLATE.format(size=size))
            rivals[f"{size:,} tests"] = partial(run_tests, project, size)
        small, large = median_seconds(rivals, rounds)
    return 0 if check_at_most("times as long, for ten times the tests", large / small, MOST_GROWTH) else 1


if __name__ == "__main__":
    sys.exit(main())
