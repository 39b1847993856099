"""How often `compare --by time` sees a difference in equal work, and in one and a half times the work."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from _timing import ENVIRON, REPROMATRIX, check_at_least, check_at_most

WORK = "import os\nprint(sum(number * number for number in range(int(float(os.environ['WORK']) * 1_000_000))))\n"


def verdicts(project: Path, work: str, comparisons: int) -> Counter[str]:
    """Compare a cell whose WORK is 1 with one whose WORK is `work`, again and again."""
    matrix = {"matrix": {"interpreter": sys.executable, "env": {"WORK": ["1", work]}}}
    (project / "matrix.yaml").write_text(json.dumps(matrix))
    command = [*REPROMATRIX, "compare", "work.py", "--by=time", "--format=json"]
    counts: Counter[str] = Counter()
    for _ in range(comparisons):
        done = subprocess.run(command, cwd=project, env=ENVIRON, capture_output=True, text=True)
        _, other = json.loads(done.stdout)["repros"][0]["cells"]
        assert other["ratio"], other["detail"]
        counts[other["verdict"]] += 1
    print(f"  {work} times the work: {dict(counts)}", flush=True)
    return counts


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        (project / "work.py").write_text(WORK)
        checks = [
            check_at_least("of 20 with 1.5 times the work, differ", verdicts(project, "1.5", 20)["differs"], 19),
            check_at_most("of 100 with equal work, differ", verdicts(project, "1.0", 100)["differs"], 1),
        ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
