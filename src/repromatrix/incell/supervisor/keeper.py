"""The parent of one job. It holds the job's process tree together, and says how the job ended."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from ..channel import STDERR, STDIN, STDOUT, EventKind, emit
from ..mirror import copy_of_project
from ..system import processes
from ..system.pipes.names import OUTPUT
from .trees import KeptTree

if TYPE_CHECKING:
    from ..messages import Job

_POLL_SECONDS = 0.5
_HIGHEST_OOM_SCORE = "1000"
_CANNOT_EXECUTE = 127


def start_kept(job: Job, command: list[str], environ: dict[str, str], close: Iterable[int]) -> KeptTree:
    """Start a job in a new interpreter."""
    keeper = fork_kept(job, close)
    if keeper:
        return KeptTree(keeper)
    # This is the job's process, which must never return to the supervisor's loop.
    try:
        os.execve(command[0], command, environ)
    except OSError as error:
        os.write(STDERR, f"{error}\n".encode())
    finally:
        os._exit(_CANNOT_EXECUTE)


def fork_kept(job: Job, close: Iterable[int] = ()) -> int:
    """Start a keeper and, under it, the job's process. Return 0 in the job's process, and the keeper's id here."""
    keeper = os.fork()
    if keeper:
        return keeper
    try:
        for descriptor in close:
            os.close(descriptor)
        os.setsid()
        processes.adopt_orphans()
        usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _redirect_streams(job)
        emit(job, {"kind": EventKind.KEEPER_STARTED, "pid": os.getpid()})

        child = os.fork()
        if child:
            _keep(job, child)

        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
        _prepare_job_process(job)
        emit(job, {"kind": EventKind.JOB_STARTED, "pid": os.getpid()})
    except BaseException:
        os._exit(1)  # never fall back into the caller's loop
    return 0


def _redirect_streams(job: Job) -> None:
    nothing = os.open(os.devnull, os.O_RDONLY)
    output = os.open(os.path.join(job["folder"], OUTPUT), os.O_WRONLY)
    os.dup2(nothing, STDIN)
    os.dup2(output, STDOUT)
    os.dup2(output, STDERR)
    os.close(nothing)
    os.close(output)


def _keep(job: Job, child: int) -> NoReturn:
    code, peak_memory = see_out(child, job["supervisor"])
    emit(job, {"kind": EventKind.JOB_EXITED, "code": code, "peak_memory": peak_memory})
    os._exit(0)


def see_out(child: int, supervisor: int) -> tuple[int, int]:
    """Wait for a child, kill whatever it left, and return its exit code and peak memory. SIGCHLD must be blocked."""
    status, usage = _wait_for(child, supervisor)
    if processes.has_children():
        processes.kill_below(os.getpid())
        processes.reap()
    return _exit_code(status), usage.ru_maxrss * processes.KILOBYTE


def _wait_for(child: int, supervisor: int) -> tuple[int, resource.struct_rusage]:
    """Return the child's status and usage. If the supervisor dies first, kill everything and exit."""
    while True:
        pid, status, usage = os.wait4(-1, os.WNOHANG)
        if pid == child:
            return status, usage
        if pid:  # an adopted orphan
            continue
        woken = signal.sigtimedwait([signal.SIGCHLD], _POLL_SECONDS)
        if not woken and not processes.is_running(supervisor):
            processes.kill_below(os.getpid())
            os._exit(1)


def _exit_code(status: int) -> int:
    """Do what os.waitstatus_to_exitcode does from Python 3.9 on."""
    if os.WIFSIGNALED(status):
        return -os.WTERMSIG(status)
    return os.WEXITSTATUS(status)


def _prepare_job_process(job: Job) -> None:
    os.setpgid(0, 0)
    os.chdir(copy_of_project(job))
    os.environ.update(job["environ"])

    _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, hard_limit))

    # If the host runs out of memory, the kernel should take a repro and not the run.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write(_HIGHEST_OOM_SCORE)
