"""einops' own suite, warm: on one cell beside plain pytest, and on three releases of torch beside `nox -j`."""

import argparse
import json
import os
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, check_at_most, median_seconds, output_of
from cpu_matrix import NOX, VERSIONS, interpreter_of

RELEASE = "0.8.1"
TESTS = "einops/tests"
OPTIONS = ["-k", "not test_reduce_imperative"]  # it calls a function that numpy 2.4 removed
PYTEST = ["-m", "pytest", "-q", *OPTIONS, TESTS]
VARIABLES = {"EINOPS_TEST_BACKENDS": "numpy,torch", "OMP_NUM_THREADS": "1"}
RIVALS_NOXFILE = """
import nox

@nox.session(python=False, allow_parallel=True)
@nox.parametrize("interpreter", {interpreters!r})
def tests(session, interpreter):
    session.run(interpreter, *{pytest!r}, external=True)
"""


def download(folder: Path) -> Path:
    """Return the folder of einops' source package."""
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "einops", f"einops=={RELEASE}"]
    output_of(command, folder)
    with tarfile.open(folder / f"einops-{RELEASE}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"einops-{RELEASE}"


def run_ours(project: Path, *options: object) -> None:
    command = [*REPROMATRIX, "run", "--backend=local", "--format=json", *options]
    results = json.loads(output_of(command, project))["results"]
    assert {result["outcome"] for result in results} - {"skip"} == {"pass"}


def run_rival(project: Path, *command: object) -> None:
    """torch.compile's cache is new each time, as a cell's is."""
    with tempfile.TemporaryDirectory() as temporary:
        output_of(command, project, TMPDIR=temporary, **VARIABLES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    jobs = min(len(os.sched_getaffinity(0)), len(VERSIONS))

    with tempfile.TemporaryDirectory() as temporary:
        project = download(Path(temporary))
        matrix = {"tests": [TESTS], "pytest-args": OPTIONS, "matrix": {"torch": VERSIONS, "env": VARIABLES}}
        (project / "matrix.yaml").write_text(json.dumps(matrix))
        pythons = [interpreter_of(version, project) for version in VERSIONS]
        (project / "rivals.py").write_text(RIVALS_NOXFILE.format(interpreters=pythons, pytest=PYTEST))
        rivals = {
            "one cell, -j 1": partial(run_ours, project, "--cells", f"torch={VERSIONS[1]}", "-j", 1),
            "plain pytest": partial(run_rival, project, pythons[1], *PYTEST),
            f"three cells, -j {jobs}": partial(run_ours, project, "-j", jobs),
            f"nox -j {jobs}, plain pytest": partial(run_rival, project, *NOX, "-f", "rivals.py", "-j", jobs),
        }
        one_cell, plain, three_cells, nox = median_seconds(rivals, rounds)

    checks = [
        check_at_most("times as long as plain pytest", one_cell / plain, 1.25),
        check_at_most("times as long as nox -j", three_cells / nox, 1.2),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
