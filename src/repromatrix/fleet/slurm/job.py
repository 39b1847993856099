"""One cell as a Slurm job: what it asks for, and its script."""

from __future__ import annotations

import math
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from repromatrix.bundled import PACKAGE
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner
from repromatrix.run.inputs import Inputs

SET_UP_MINUTES = 10
SUPERVISOR_BYTES = 2 * 2**30  # it holds an imported torch
TEST_FUNCTION = re.compile(r"^\s*(?:async )?def test", re.MULTILINE)
# Runs this very copy of repromatrix, which need not be installed: a noxfile may have put it on the path.
MAIN = "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; from repromatrix.cli import main; main()"


def minutes_for(inputs: Inputs, repeat: int) -> int:
    """Return enough for every script and test function to time out. Parameters are unknown until a cell collects."""
    test_functions = sum(len(TEST_FUNCTION.findall(repro.text)) for repro in inputs.repros)
    attempts = (len(inputs.repros) + test_functions) * repeat
    return SET_UP_MINUTES + math.ceil(attempts * inputs.settings.timeout / 60)


def sbatch_options(
    cell: Cell, runner: Runner, *, minutes: int, jobs: int, memory: int | None, output: Path
) -> list[str]:
    escaped_output = str(output).replace("%", "%%")  # sbatch reads it as a pattern
    options = [
        f"--job-name=repromatrix-{cell.id}",
        "--nodes=1",
        "--ntasks=1",
        f"--cpus-per-task={jobs}",
        "--no-requeue",
        "--export=ALL",
        f"--chdir={Path.cwd()}",
        f"--output={escaped_output}",
    ]
    if runner.partition:
        options.append(f"--partition={runner.partition}")
    if runner.constraint:
        options.append(f"--constraint={runner.constraint}")
    if cell.gpus:
        options.append(f"--gres=gpu:{cell.gpus}")

    # An option beats sbatch's own variables, so these two are left out where the user has set one.
    if not os.environ.get("SBATCH_TIMELIMIT"):
        options.append(f"--time={minutes}")
    if memory and not any(name.startswith("SBATCH_MEM_PER_") for name in os.environ):
        repros_at_once = 1 if cell.gpus else jobs
        megabytes = math.ceil((memory * repros_at_once + SUPERVISOR_BYTES) / 2**20)
        options.append(f"--mem={megabytes}M")
    return options


def script_for(cell: Cell, arguments: Sequence[str]) -> str:
    """Return the job's script. Slurm shows scripts to its operators, so no variable's value goes in it."""
    lines = ["#!/bin/sh"]
    if not cell.gpus:
        lines.append("export CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=")
    command = [sys.executable, "-c", MAIN, str(PACKAGE.parent), *arguments]
    lines.append(f"exec {shlex.join(command)}")
    return "\n".join(lines) + "\n"
