"""What a repro's own process shows as it ends, which no look from outside could."""

from __future__ import annotations

import atexit
import sys
from os import getpid  # a fixture that outlasts its test may patch os
from typing import TYPE_CHECKING, Any

from ..channel import EventKind, emit
from ..evidence.copies import other_copy
from ..system.inspection import uses_gpu
from ..wire import Finding, Outcome

if TYPE_CHECKING:
    from ..messages import Ending, Job

_repros_process = 0  # a fork that the repro makes inherits the exit handler, but is not the repro


def report_ending_at_exit(job: Job) -> None:
    """Call it before anything of the repro's runs, so that the repro's own exit handlers come first."""
    become_the_repro()
    atexit.register(_at_exit, job)


def become_the_repro() -> None:
    global _repros_process
    _repros_process = getpid()


def is_the_repro() -> bool:
    return getpid() == _repros_process


def conclude(job: Job, finding: Finding) -> None:
    if is_the_repro():
        emit(job, {"kind": EventKind.CONCLUDED, "pid": getpid(), "finding": finding})


def _at_exit(job: Job) -> None:
    if is_the_repro():
        used_gpu = bool(job["gpus"]) and uses_gpu(getpid())
        emit(job, ending_event(job, used_gpu, gpu_fault(job)))


def gpu_fault(job: Job) -> str | None:
    """Wait for the work that was queued on the GPUs, and return any fault in it."""
    if not job["gpus"]:
        return None
    from ..evidence.gpu_fault import pending_gpu_fault

    return pending_gpu_fault()


def ending_event(job: Job, used_gpu: bool, fault: str | None) -> Ending:
    evidence: Finding | None = None
    wrong_copy = other_copy(job["copies"], job["mirror"])
    if wrong_copy:
        evidence = {"outcome": Outcome.ERROR, "message": wrong_copy}
    elif fault:
        evidence = {"outcome": Outcome.FAIL, "message": f"a GPU fault was pending as it ended: {fault}"}
    threads = _torch_threads()
    return {"kind": EventKind.ENDING, "pid": getpid(), "used_gpu": used_gpu, "threads": threads, "evidence": evidence}


def overrule(job: Job, evidence: Finding) -> None:
    """Give the job a failure whatever its exit status."""
    emit(job, {"kind": EventKind.ENDING, "pid": getpid(), "used_gpu": False, "threads": None, "evidence": evidence})


def _torch_threads() -> int | None:
    torch: Any = sys.modules.get("torch")
    try:
        return int(torch.get_num_threads())
    except Exception:  # torch was not imported, or is the repro's own stub
        return None
