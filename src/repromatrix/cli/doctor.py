"""`repromatrix doctor`: the bundled repros on this machine as it stands."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import click

from repromatrix.bundled import bundled_root
from repromatrix.cli.options import format_option, print_json, results_option
from repromatrix.errors import InputError
from repromatrix.matrix.file.load import matrix_from_blocks
from repromatrix.matrix.normalise import make_cell
from repromatrix.report.formats import doctor, json_
from repromatrix.repros.discover import discover
from repromatrix.results.known_issues import load_known_issues
from repromatrix.run.engine import Engine
from repromatrix.run.inputs import Project
from repromatrix.stack.demands import all_gpus
from repromatrix.stack.host import detect_host


@click.command("doctor")
@click.option("--interpreter", metavar="PATH", help="The Python or environment to check.  [default: this one]")
@click.option("--timeout", metavar="SECONDS", help="For one repro.")
@results_option
@format_option("markdown", "json")
def command(interpreter: str | None, timeout: str | None, results: Path, output_format: str) -> int:
    """Check this machine and interpreter, run the bundled repros on it, and print Markdown for a bug report."""
    if sys.platform != "linux":
        raise InputError("doctor runs on Linux, WSL2 included. Here, use `python -m torch.utils.collect_env`.")
    python, host = _find(interpreter) if interpreter else sys.executable, detect_host()
    project = _bundled_project(python, {"timeout": timeout} if timeout else {})
    gpus = all_gpus(host)
    with Engine(project, results, kind="doctor") as engine:
        record, _ = engine.run_cell(make_cell({"interpreter": python, "gpus": str(gpus)}, "doctor"))
        if gpus and not record.observed:  # its driver is broken, but the report should still describe this Python
            engine.run_cell(make_cell({"interpreter": python}, "doctor-cpu"))
    run = engine.read()
    if output_format == "json":
        found = doctor.findings(run, host, os.environ)
        print_json({**json_.document(run), "verdict": doctor.verdict(run, found), "findings": list(map(asdict, found))})
    else:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        click.echo(doctor.render(run, host, os.environ).encode(encoding, "backslashreplace").decode(encoding), nl=False)
    return run.exit_code()


def _bundled_project(python: str, flags: dict[str, str]) -> Project:
    root = bundled_root()
    matrix = matrix_from_blocks([{"interpreter": python}], root, flags)
    known = load_known_issues(root / "known-issues.yaml")
    return Project(matrix, known, discover(["repro"], root, root))


def _find(interpreter: str) -> str:
    """Absolute, since the cell's own folder is the bundled one. Links stay: a virtual environment's Python is one."""
    path = os.path.expanduser(interpreter)  # noqa: PTH111
    found = shutil.which(path) or shutil.which(str(Path(path, "bin", "python")))
    if found is None:
        raise InputError(f"--interpreter {interpreter!r} is neither a program nor an environment with a bin/python.")
    return str(Path(found).absolute())
