"""`repromatrix doctor`: the bundled repros on this machine as it stands."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import click

from repromatrix.bundled import OPERATORS, bundled_root
from repromatrix.cli.options import format_option, given, hold_until_exit, print_json, results_option
from repromatrix.errors import InputError
from repromatrix.matrix.file.load import matrix_from_blocks
from repromatrix.matrix.normalise import make_cell
from repromatrix.report import doctor
from repromatrix.report.formats import json_
from repromatrix.repros.discover import discover
from repromatrix.results.known_issues import load_known_issues
from repromatrix.results.records import Run, RunKind
from repromatrix.run.engine import Engine
from repromatrix.run.inputs import Inputs
from repromatrix.run.options import RunOptions
from repromatrix.stack.host import Host, detect_host
from repromatrix.stack.torch_vendor import gpus_for_interpreter
from repromatrix.util.system.layout import PYTHON_IN_ENVIRONMENT


@click.command("doctor")
@click.option("--interpreter", metavar="PATH", help="The Python or environment to check.  [default: this one]")
@click.option("--full", is_flag=True, help="Also check torch's operators on each GPU: about two minutes a card.")
@click.option("--timeout", metavar="SECONDS", help="For one repro.")
@results_option
@format_option("markdown", "json")
def command(interpreter: str | None, full: bool, timeout: str | None, results: Path, output_format: str) -> int:
    """Check this machine and interpreter, run the bundled repros on it, and print Markdown for a bug report."""
    python = _find_python(interpreter) if interpreter else sys.executable
    host = detect_host()
    gpus = gpus_for_interpreter(python, host)
    inputs = _bundled_inputs(python, given(timeout=timeout or None), with_operators=full and gpus > 0)
    run = _examine(inputs, python, gpus, results)
    if full and not gpus:
        click.echo("repromatrix: this Python has no GPU, so no operator was checked.", err=True)
    if output_format == "json":
        _print_as_json(run, host)
    else:
        # Without `file`, click would write UTF-8 to a stream that asks for ASCII.
        click.echo(doctor.render(run, host, os.environ), file=sys.stdout, nl=False)
    return run.exit_code()


def _find_python(interpreter: str) -> str:
    """Return an absolute path, since the cell's own folder is the bundled one."""
    path = os.path.expanduser(interpreter)  # noqa: PTH111  # a Path would drop a leading ./
    program = shutil.which(path) or shutil.which(str(Path(path, PYTHON_IN_ENVIRONMENT)))
    if program is None:
        raise InputError(
            f"--interpreter {interpreter!r} is neither a program nor an environment with a {PYTHON_IN_ENVIRONMENT}."
        )
    return str(Path(program).absolute())  # not resolved: a virtual environment's Python is a link


def _bundled_inputs(python: str, flags: dict[str, str], *, with_operators: bool) -> Inputs:
    root = bundled_root()
    suites = [OPERATORS] if with_operators else []
    return Inputs(
        matrix=matrix_from_blocks([{"interpreter": python}], root, flags),
        known_issues=load_known_issues(root / "known-issues.yaml"),
        targets=discover(["repro", *suites], root, root, [root / suite for suite in suites]),
    )


def _examine(inputs: Inputs, python: str, gpus: int, results: Path) -> Run:
    with Engine(inputs, RunOptions(results, RunKind.DOCTOR)) as engine:
        hold_until_exit(engine.read().folder)
        record, _ = engine.run_cell(make_cell({"interpreter": python, "gpus": str(gpus)}, "doctor"))
        if gpus and not record.observed:  # its driver is broken, but the report should still describe this Python
            engine.run_cell(make_cell({"interpreter": python}, "doctor-cpu"))
    return engine.read()


def _print_as_json(run: Run, host: Host) -> None:
    findings = doctor.findings(run, host, os.environ)
    document = json_.document(run)
    document["verdict"] = doctor.verdict(run, findings)
    document["findings"] = [asdict(finding) for finding in findings]
    print_json(document)
