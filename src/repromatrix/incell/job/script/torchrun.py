"""Starts a script under torchrun. Each rank runs it as any other script is run, and reports for itself."""

from __future__ import annotations

import os
import signal
import socket
import sys
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

from ... import ENTRY
from ...channel import JOB_FILE, EventKind, emit, read_job
from ...system.inspection import enable_stack_dumps
from ...wire import Outcome, Role, name_of_crash
from ..ending import conclude, overrule, report_ending_at_exit
from ..exceptions import finding_for
from ..footprint import report_footprint
from .main import run_script

if TYPE_CHECKING:
    from ...messages import Job

LOOPBACK = "127.0.0.1"


def launch(job: Job) -> NoReturn:
    arguments = [
        "--nnodes=1",
        f"--nproc_per_node={job['ranks']}",
        "--max_restarts=0",
        "--monitor_interval=0.1",
        f"--master_addr={LOOPBACK}",
        f"--master_port={_free_port()}",
        ENTRY,
        Role.RANK.value,
        os.path.join(job["folder"], JOB_FILE),
    ]
    try:
        from torch.distributed.run import main as torchrun

        torchrun(arguments)
    except Exception as error:
        traceback.print_exc()
        _explain(job, error)
        sys.exit(1)
    sys.exit(0)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
    return port


def _explain(job: Job, error: Exception) -> None:
    """Say how the ranks failed. A rank that raised has already said so, and the first word counts."""
    failures: dict[int, Any] = getattr(error, "failures", {})  # of torchrun's ChildFailedError
    if not failures:
        conclude(job, finding_for(error))
    for failure in failures.values():
        code = failure.exitcode
        if code > 0:
            conclude(job, {"outcome": Outcome.FAIL, "message": f"exit status {code}"})
        elif code != -signal.SIGTERM:  # that is how torchrun stops the others
            # Its peers' complaints about a lost connection are not the cause.
            overrule(job, {"outcome": Outcome.CRASH, "message": name_of_crash(code)})


def main(job_file: str) -> NoReturn:
    """Be one rank."""
    job = read_job(job_file)
    enable_stack_dumps()
    emit(job, {"kind": EventKind.RANK_STARTED, "pid": os.getpid()})
    report_ending_at_exit(job)
    report_footprint(job)
    run_script(job, preloaded=None)
