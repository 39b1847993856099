"""One cell as a Slurm job: what it asks for, its script, and how it plans once on its node."""

from __future__ import annotations

import math
import os
import re
import shlex
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from repromatrix.bundled import PACKAGE
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner
from repromatrix.run.engine import Engine
from repromatrix.run.inputs import Project
from repromatrix.run.planner import Planner

SET_UP_MINUTES = 10
SUPERVISOR_BYTES = 2 * 2**30  # it holds an imported torch
# This very copy of repromatrix, which need not be installed: a noxfile may have put it on the path.
MAIN = "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; from repromatrix.cli import main; main()"


class ClusterPlanner(Planner):
    def automatic_backends(self, cell: Cell) -> Sequence[str]:
        """A Docker image stays on the host that built it, while the cache is shared."""
        return ["apptainer" if cell.get("image") else "local"]


class JobPlanner(ClusterPlanner):
    """What the login node chose stands: this node may have no network to ask again."""

    def __init__(self, project: Project, cancelled: threading.Event | None = None) -> None:
        super().__init__(project, cancelled)
        self.environments.trusts_cache = self.backends["apptainer"].sifs.trusts_cache = True


class JobEngine(Engine):
    planner_type = JobPlanner


def minutes_for(project: Project, repeat: int) -> int:
    """Enough for every script and test function to time out. Parameters are unknown until a cell collects them."""
    tests = sum(1 + len(re.findall(r"(?m)^\s*(?:async )?def test", repro.text)) for repro in project.repros)
    return SET_UP_MINUTES + math.ceil(tests * repeat * project.matrix.settings.timeout / 60)


def sbatch_options(cell: Cell, runner: Runner, minutes: int, jobs: int, memory: int | None, output: Path) -> list[str]:
    """Options beat sbatch's own variables, so those that a user may want to set that way are left out if they have."""
    options = [f"--job-name=repromatrix-{cell.id}", "--nodes=1", "--ntasks=1", f"--cpus-per-task={jobs}"]
    options += ["--no-requeue", "--export=ALL", f"--chdir={Path.cwd()}", f"--output={str(output).replace('%', '%%')}"]
    options += [f"--partition={runner.partition}"] if runner.partition else []
    options += [f"--constraint={runner.constraint}"] if runner.constraint else []
    options += [f"--gres=gpu:{cell.gpus}"] if cell.gpus else []
    options += [] if os.environ.get("SBATCH_TIMELIMIT") else [f"--time={minutes}"]
    if memory and not any(name.startswith("SBATCH_MEM_PER_") for name in os.environ):
        options.append(f"--mem={math.ceil((memory * (1 if cell.gpus else jobs) + SUPERVISOR_BYTES) / 2**20)}M")
    return options


def script_for(cell: Cell, arguments: Sequence[str]) -> str:
    """Slurm keeps scripts and shows them to its operators, so variables travel only in the job's environment."""
    hidden = "" if cell.gpus else "export CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=\n"
    return f"#!/bin/sh\n{hidden}exec {shlex.join([sys.executable, '-c', MAIN, str(PACKAGE.parent), *arguments])}\n"
