"""3 torch versions x 12 small pytest repros, warm: beside `nox -j`, and in Docker beside local."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, check_at_least, check_at_most, median_seconds, output_of
from _workload import write_repros

VERSIONS = ["2.3.1", "2.5.1", "2.9.1"]
COUNT = 12
NOX = [sys.executable, "-m", "nox"]
OUR_NOXFILE = 'import repromatrix.sessions\n\nrepromatrix.sessions.register("matrix.yaml")\n'
# The rivals use the very same environments, and spend no time on making or checking them.
RIVALS_NOXFILE = """
import glob, nox

@nox.session(python=False, allow_parallel=True)
@nox.parametrize("interpreter", {interpreters!r})
def together(session, interpreter):
    session.run(interpreter, "-m", "pytest", "-q", "repro", external=True, env=dict(OMP_NUM_THREADS="1"))

@nox.session(python=False, allow_parallel=True)
@nox.parametrize("interpreter", {interpreters!r})
def fresh(session, interpreter):
    for file in sorted(glob.glob("repro/*.py")):
        session.run(interpreter, "-m", "pytest", "-q", file, external=True, env=dict(OMP_NUM_THREADS="1"))
"""


def interpreter_of(version: str, project: Path) -> str:
    """Return the Python of the environment that repromatrix builds for this version of torch."""
    print_torch_file = ["python", "-c", "import torch; print(torch.__file__)"]
    command = [*REPROMATRIX, "shell", f"torch={version}", "--backend=local", "--", *print_torch_file]
    environment, _, _ = output_of(command, project).partition("/lib/python")
    return f"{environment}/bin/python"


def write_project(project: Path) -> None:
    write_repros(project / "repro", COUNT, "cpu")
    axes = {"torch": VERSIONS, "env": {"OMP_NUM_THREADS": 1}}
    (project / "matrix.yaml").write_text(json.dumps({"matrix": axes}))
    (project / "noxfile.py").write_text(OUR_NOXFILE)
    interpreters = [interpreter_of(version, project) for version in VERSIONS]
    (project / "rivals.py").write_text(RIVALS_NOXFILE.format(interpreters=interpreters))


def run_matrix(project: Path, jobs: int, backend: str) -> None:
    command = [*NOX, "-s", "matrix", "--", "-j", jobs, "--backend", backend, "--format=json"]
    results = json.loads(output_of(command, project))["results"]
    assert len(results) == COUNT * len(VERSIONS)
    assert all(result["outcome"] == "pass" for result in results)


def run_rival(project: Path, jobs: int, session: str) -> None:
    output_of([*NOX, "-f", "rivals.py", "-j", jobs, "-s", session], project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    cores = len(os.sched_getaffinity(0))
    jobs = min(cores, len(VERSIONS))

    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        write_project(project)
        # Warm the caches.
        run_matrix(project, jobs, "docker")
        run_rival(project, jobs, "together")
        rivals = {
            "nox -s matrix, local": partial(run_matrix, project, jobs, "local"),
            "nox -s matrix, Docker": partial(run_matrix, project, jobs, "docker"),
            f"nox -j {jobs}, plain pytest with no isolation": partial(run_rival, project, jobs, "together"),
            f"nox -j {jobs}, a fresh process for each repro": partial(run_rival, project, jobs, "fresh"),
        }
        local, docker, together, fresh = median_seconds(rivals, rounds)

    checks = [
        check_at_most("times as long as plain pytest", local / together, 1.15),
        check_at_least("times faster than a fresh process for each", fresh / local, 5),
        check_at_most("times as long in Docker as local", docker / local, 1.2),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
