"""The supervisor's loop. It takes jobs on standard input and answers on standard output.

When its input closes, as it does even if the host is killed, it ends everything below it and exits.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import sys
import time
from typing import TYPE_CHECKING, cast

from .. import ENTRY
from ..channel import STDIN, STDOUT, Reader, send
from ..mirror import copy_of_project, mirrored
from ..scratch import scratch_folder
from ..system import PORTABLE, layout, pipes, processes
from ..wire import DEFAULT_NAMING, JobDefaults, JobKind, Ready, Request, Role, Ruling, Setup, StopReason
from ..workspace import Workspace, make_workspace, prepend
from .trees import SpawnedTree, Tree
from .watch import Watch
from .zygote_handle import ZygoteHandle, start_zygote

if TYPE_CHECKING or not PORTABLE:
    from ..workdir.pool import WorkingFolder, WorkingFolders
    from .keeper import start_kept
else:
    from ..workdir.plain import WorkingFolder, WorkingFolders

if TYPE_CHECKING:
    from ..messages import Job, SetupMessage

TICK_SECONDS = 0.2  # how often the limits are checked
LONGEST_IMPORT_SECONDS = 600
LONGEST_EXIT_SECONDS = 1.5
WORKER_START_SECONDS = 60
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


def main() -> None:
    processes.adopt_orphans()
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(1))
    with scratch_folder() as scratch:
        supervisor = Supervisor(scratch)
        try:
            with contextlib.suppress(BrokenPipeError):  # the host is gone
                supervisor.serve()
        finally:
            supervisor.end_spawned_jobs()
            processes.kill_below(os.getpid(), patience=LONGEST_EXIT_SECONDS)
            processes.reap()
            supervisor.close()


class Supervisor:
    # These come from the setup, which the host sends before any job.
    _workspace: Workspace
    _defaults: JobDefaults

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._host: Reader[SetupMessage | Request | Ruling] = Reader.of_pipe(STDIN)
        self._watches: list[Watch] = []
        self._zygote: ZygoteHandle | None = None
        self._working_folders: WorkingFolders | None = None
        self._folder_numbers = itertools.count()

    def serve(self) -> None:
        next_tick = time.monotonic() + TICK_SECONDS
        while not self._host.closed:
            self._wait_until(next_tick)
            self._read_host()
            self._follow_zygote()
            if self._working_folders:
                self._working_folders.read()
            for watch in self._watches:
                watch.read()
            if time.monotonic() >= next_tick:
                self._enforce_limits()
                next_tick = time.monotonic() + TICK_SECONDS
            self._finish_ended_jobs()

    def end_spawned_jobs(self) -> None:
        """Their orphans are not below this process, and their open files would keep the scratch folder."""
        for watch in self._watches:
            if isinstance(watch.tree, SpawnedTree):
                watch.tree.kill()
                watch.close()

    def close(self) -> None:
        if self._working_folders:
            self._working_folders.close()

    def _wait_until(self, deadline: float) -> None:
        """Sleep until the deadline, or until there is something to read."""
        descriptors = [STDIN]
        if self._zygote and self._zygote.alive:
            descriptors.append(self._zygote.readable)
        if self._working_folders:
            descriptors += self._working_folders.descriptors
        for watch in self._watches:
            descriptors += watch.pipes.readable
        pipes.wait_for(descriptors, max(0.0, deadline - time.monotonic()))

    def _read_host(self) -> None:
        for message in self._host.take():
            if "kind" in message:
                self._start(cast(Request, message))
            elif "may_go_on" in message:
                self._pass_on(message)
            else:
                self._set_up(message["setup"])
                send(STDOUT, Ready(ready=True, can_fork=not PORTABLE))

    def _pass_on(self, ruling: Ruling) -> None:
        for watch in self._watches:
            if watch.job["id"] == ruling["job"]:
                watch.answer(may_go_on=ruling["may_go_on"])

    def _set_up(self, setup: Setup) -> None:
        self._workspace = make_workspace(self._scratch, setup)
        self._defaults = setup["jobs"]
        # Before the zygote, which must share any mount namespace that this makes.
        self._working_folders = WorkingFolders(self._scratch, self._defaults["root"], setup["left_out"])
        if setup["fork"] and not PORTABLE:
            self._zygote = start_zygote(self._workspace, self._defaults)

    def _start(self, request: Request) -> None:
        assert self._working_folders
        working_folder = self._working_folders.take()
        job = self._make_job(request, working_folder)
        if "source" in request:
            _replace_in_copy(job, request["source"])
        zygote = self._zygote_for(request)

        timeout = job["timeout"]
        if zygote is None:
            # A fork's time limit does not pay for the imports, so neither does a new interpreter's.
            timeout += self._import_seconds(request)

        if job["kind"] == JobKind.XDIST:
            timeout = 2 * timeout + WORKER_START_SECONDS

        watch = Watch(request, job, working_folder, zygote, timeout)
        if job["kind"] == JobKind.PROBE:
            watch.attempt.details["unprotected"] = self._working_folders.unprotected
        self._watches.append(watch)
        if zygote is None:
            watch.tree = self._start_fresh(watch)
        else:
            zygote.request(watch.job_file)

    def _make_job(self, request: Request, working_folder: WorkingFolder) -> Job:
        defaults = self._defaults
        mirror = working_folder.mirror
        own_folders = dict.fromkeys(layout.TMP_VARIABLES, working_folder.tmp)
        own_folders.update(dict.fromkeys(layout.HOME_VARIABLES, working_folder.home))
        environ = {name: path for name, path in own_folders.items() if name not in defaults["chosen_variables"]}
        return {
            **defaults,
            "id": request["id"],
            "kind": request["kind"],
            "arguments": [_in_copy(path, mirror) for path in request.get("arguments", [])],
            "paths": [_in_copy(path, mirror) for path in request.get("paths", [])],
            "tests": request.get("tests", []),
            "broken": request.get("broken", []),
            "lists_only": request.get("lists_only", False),
            "pytest_args": request.get("pytest_args", defaults["pytest_args"]),
            "naming": request.get("naming", DEFAULT_NAMING),
            "ranks": request.get("ranks", 0),
            "is_script": request.get("is_script", False),
            "wants_pytest": request.get("wants_pytest", False),
            "copies": request.get("copies", {}),
            "timeout": request.get("timeout", defaults["timeout"]),
            "memory": request.get("memory", defaults["memory"]),
            "run_only_test": request.get("run_only_test", False),
            "workers": request.get("workers", 1),
            "folder": os.path.join(self._scratch, str(next(self._folder_numbers))),
            "mirror": mirror,
            "gaps": list(working_folder.gaps),
            "environ": environ,
            "supervisor": os.getpid(),
        }

    def _zygote_for(self, request: Request) -> ZygoteHandle | None:
        """Return the zygote to fork, or None if the job needs a new interpreter."""
        if request["fork"] and self._zygote and self._zygote.alive:
            return self._zygote
        return None

    def _import_seconds(self, request: Request) -> float:
        in_zygote = self._zygote.import_seconds if self._zygote else 0
        return max(request.get("start_seconds", 0), in_zygote)

    def _start_fresh(self, watch: Watch) -> Tree:
        """Start a job in a new interpreter."""
        environ = {**self._workspace.environ, **watch.job["environ"]}
        prepend(environ, "PYTHONPATH", watch.request.get("site_folders", []))
        command = [self._workspace.python, ENTRY, Role.FRESH.value, watch.job_file]
        if PORTABLE:
            return SpawnedTree(watch.job, command, environ, watch.pipes)
        return start_kept(watch.job, command, environ, close=self._our_pipes())

    def _our_pipes(self) -> list[int]:
        assert self._working_folders
        descriptors = list(self._working_folders.descriptors)
        for watch in self._watches:
            descriptors += watch.pipes.descriptors
        if self._zygote:
            descriptors += self._zygote.our_ends
        return descriptors

    def _follow_zygote(self) -> None:
        if self._zygote:
            self._zygote.read()
        for watch in self._watches:
            if watch.zygote is not None and not watch.tree:
                _check_waiting_job(watch, watch.zygote)

    def _enforce_limits(self) -> None:
        processes.reap()
        # Reading all of /proc is slow, and most jobs end within their first tick.
        if not any(watch.tree and watch.attempt.seconds > TICK_SECONDS for watch in self._watches):
            return
        snapshot = processes.Snapshot()
        for watch in self._watches:
            watch.enforce(snapshot)

    def _finish_ended_jobs(self) -> None:
        ended = [watch for watch in self._watches if watch.ended]
        for watch in ended:
            self._watches.remove(watch)
            if watch.attempt.stopped == StopReason.PARENT:
                self._kill_strays()
            if not watch.why_abandoned:
                watch.report()
            watch.close()
            assert self._working_folders
            self._working_folders.give_back(watch.working_folder)
            if watch.why_abandoned:
                self._start({**watch.request, "fork": False, "refreshed": watch.why_abandoned})

    def _kill_strays(self) -> None:
        """Kill any repro that killed its keeper, and so became a child of this process."""
        spared = [watch.tree.pid for watch in self._watches if watch.tree]
        if self._zygote:
            spared.append(self._zygote.pid)
        processes.kill_below(os.getpid(), spare=spared)


def _in_copy(path: str, mirror: str) -> str:
    """Return the path by which a job reaches a file. One that lies far from the project has only its real path."""
    in_mirror = mirrored(path, mirror)
    return in_mirror if os.path.lexists(in_mirror) else path


def _replace_in_copy(job: Job, source: str) -> None:
    (path,) = job["paths"]
    copy = os.path.realpath(copy_of_project(job))
    if os.path.commonpath([copy, os.path.realpath(os.path.dirname(path))]) != copy:
        sys.exit("the repro's folder is not in the project's copy, so its real file would be overwritten")
    os.unlink(path)  # it may be a link to the real file
    with open(path, "w", encoding="utf-8") as file:
        file.write(source)


def _check_waiting_job(watch: Watch, zygote: ZygoteHandle) -> None:
    """Move a job to a new interpreter if its zygote died, or never gets through its imports."""
    if not zygote.alive:
        watch.read()  # the zygote may have forked just before it died
        if not watch.tree:
            watch.why_abandoned = "torch could not be imported ahead of it"
            watch.ended = True
    elif watch.attempt.seconds > LONGEST_IMPORT_SECONDS:
        zygote.kill()
