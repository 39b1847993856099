"""3 torch versions x 12 small pytest repros, warm: beside `nox -j`, and in Docker beside local."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import REPROMATRIX, call, medians, verdict
from _workload import write_repros

VERSIONS = ["2.3.1", "2.5.1", "2.9.1"]
COUNT = 12
NOX = [sys.executable, "-m", "nox"]
OURS = 'import repromatrix.sessions\n\nrepromatrix.sessions.register("matrix.yaml")\n'
# The rivals use the very same environments, and spend no time on making or checking them.
RIVALS = """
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


def interpreter_of(version: str, folder: Path) -> str:
    ask = ["shell", f"torch={version}", "--backend=local", "--", "python", "-c", "import torch; print(torch.__file__)"]
    return call([*REPROMATRIX, *ask], folder).partition("/lib/python")[0] + "/bin/python"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    jobs = str(min(len(os.sched_getaffinity(0)), len(VERSIONS)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_repros(folder / "repro", COUNT, "cpu")
        (folder / "matrix.yaml").write_text(json.dumps({"matrix": {"torch": VERSIONS, "env": {"OMP_NUM_THREADS": 1}}}))
        (folder / "noxfile.py").write_text(OURS)
        (folder / "rivals.py").write_text(RIVALS.format(interpreters=[interpreter_of(one, folder) for one in VERSIONS]))

        def ours(backend: str) -> None:
            output = call([*NOX, "-s", "matrix", "--", "-j", jobs, "--backend", backend, "--format=json"], folder)
            assert [result["outcome"] for result in json.loads(output)["results"]] == ["pass"] * COUNT * len(VERSIONS)

        def rival(session: str) -> None:
            call([*NOX, "-f", "rivals.py", "-j", jobs, "-s", session], folder)

        ours("docker")
        rival("together")
        rivals = {
            "nox -s matrix, local": partial(ours, "local"),
            "nox -s matrix, Docker": partial(ours, "docker"),
            f"nox -j {jobs}, plain pytest with no isolation": partial(rival, "together"),
            f"nox -j {jobs}, a fresh process for each repro": partial(rival, "fresh"),
        }
        local, docker, together, fresh = medians(rivals, rounds).values()
    checks = [
        verdict("times as long as plain pytest", local / together, at_most=1),
        verdict("times faster than a fresh process for each", fresh / local, at_least=5),
        verdict("times as long in Docker as local", docker / local, at_most=1.2),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
