"""The parent of one repro: it holds the repro's process tree together, and says how the repro ended."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
from collections.abc import Iterable
from typing import NoReturn

from .. import processes
from ..channel import Message, emit


def fork_kept(job: Message, close: Iterable[int] = ()) -> int:
    """Starts a keeper and, under it, the process for `job`. Returns 0 in that process, else the keeper's id."""
    keeper = os.fork()
    if keeper:
        return keeper
    try:
        for descriptor in close:
            os.close(descriptor)
        os.setsid()
        processes.adopt_orphans()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _redirect_output(job)
        emit(job, "kept", pid=os.getpid())
        child = os.fork()
        if child:
            _keep(job, child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _move_in(job)
    except BaseException:
        os._exit(1)  # never fall back into the caller's loop
    return 0


def _redirect_output(job: Message) -> None:
    nothing, output = os.open(os.devnull, os.O_RDONLY), os.open(job["folder"] + "/output", os.O_WRONLY)
    for source, target in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.close(nothing)
    os.close(output)


def _keep(job: Message, child: int) -> NoReturn:
    while True:
        pid, status, usage = os.wait4(-1, os.WNOHANG)
        if pid == child:
            break
        if not pid and not signal.sigtimedwait([signal.SIGCHLD], 0.5) and not processes.live_parent(job["supervisor"]):
            processes.kill_below(os.getpid())
            os._exit(1)
    if processes.has_children():
        processes.kill_below(os.getpid())
        processes.reap()
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    emit(job, "exit", code=code, peak=usage.ru_maxrss * 1024)
    os._exit(0)


def _move_in(job: Message) -> None:
    os.setpgid(0, 0)
    os.chdir(job["folder"] + "/work")
    os.environ.update(job["environ"])
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # If the host runs out of memory, the kernel should take a repro and not the run.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    emit(job, "started", pid=os.getpid())
