"""The first process of a cell. It takes jobs on standard input and answers on standard output.

When its input closes, as it does even if the host is killed, it ends everything below it and exits.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time

from . import processes, workspace
from .keeper import fork_kept
from .watch import Watch, XdistWatch
from .wire import Message, Reader, send

ENTRY = os.path.join(os.path.dirname(__file__), "entry.py")
TICK_SECONDS = 0.2
LONGEST_IMPORT = 600


def main() -> None:
    processes.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    scratch = tempfile.mkdtemp(prefix="cell-")
    try:
        with contextlib.suppress(BrokenPipeError):
            Supervisor(scratch).serve()
    finally:
        processes.kill_below(os.getpid(), patience=1.5)
        processes.reap()
        shutil.rmtree(scratch, ignore_errors=True)


class Supervisor:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._host = Reader(0)
        self._watches: list[Watch] = []
        self._numbers = itertools.count()
        self._python = sys.executable
        self._environ = dict(os.environ)
        self._shared: Message = {}
        self._zygote: subprocess.Popen[bytes] | None = None
        self._zygote_replies: Reader | None = None
        self._import_seconds = 0.0

    def serve(self) -> None:
        next_tick = time.monotonic() + TICK_SECONDS
        while not self._host.closed:
            self._wait(max(0.0, next_tick - time.monotonic()))
            for message in self._host.take():
                if "setup" in message:
                    self._set_up(message["setup"])
                else:
                    self._start(message)
            self._follow_zygote()
            for watch in self._watches:
                watch.read()
            if time.monotonic() >= next_tick:
                self._enforce()
                next_tick = time.monotonic() + TICK_SECONDS
            for watch in [watch for watch in self._watches if watch.ended]:
                self._finish(watch)

    def _wait(self, seconds: float) -> None:
        poll = select.poll()
        for descriptor in [0, *self._descriptors()]:
            poll.register(descriptor, select.POLLIN)
        poll.poll(seconds * 1000)

    def _descriptors(self) -> list[int]:
        replies = [self._zygote_replies.descriptor] if self._zygote_replies else []
        return replies + [one for watch in self._watches for one in (watch.output, watch.events.descriptor)]

    def _set_up(self, setup: Message) -> None:
        self._python, self._environ = workspace.set_up(self._scratch, setup)
        self._shared = {**setup["jobs"], "supervisor": os.getpid()}
        if setup["fork"]:
            command = [self._python, ENTRY, "zygote", json.dumps(self._shared)]
            pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
            self._zygote = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=quiet, env=self._environ, cwd=self._shared["root"], bufsize=0
            )
            assert self._zygote.stdout
            self._zygote_replies = Reader(self._zygote.stdout.fileno())

    def _start(self, request: Message) -> None:
        folder = os.path.join(self._scratch, str(next(self._numbers)))
        job = {**self._shared, **request, "folder": folder}
        job["environ"] = {} if job["keep_tmpdir"] else {"TMPDIR": folder + "/tmp"}
        job["fork"] = job["fork"] and self._zygote is not None
        # A fork does not pay for the imports, so neither does a new interpreter's time limit.
        timeout = job["timeout"] + (0 if job["fork"] else max(self._import_seconds, job["start_seconds"]))
        watch = (XdistWatch if job["kind"] == "xdist" else Watch)(job, timeout, lambda message: send(1, message))
        self._watches.append(watch)
        with open(folder + "/job.json", "w") as file:
            json.dump(job, file)
        if job["fork"]:
            assert self._zygote and self._zygote.stdin
            with contextlib.suppress(BrokenPipeError):  # `_follow_zygote` will start it again
                send(self._zygote.stdin.fileno(), {"job_file": file.name})
        else:
            watch.keeper = self._start_fresh(job, file.name)

    def _start_fresh(self, job: Message, job_file: str) -> int:
        to_zygote = [self._zygote.stdin.fileno()] if self._zygote and self._zygote.stdin else []
        keeper = fork_kept(job, close=self._descriptors() + to_zygote)
        if not keeper:
            try:
                environ = {**self._environ, **job["environ"]}
                workspace.prepend(environ, "PYTHONPATH", job.get("site_folders", []))
                os.execve(self._python, [self._python, ENTRY, "fresh", job_file], environ)
            except OSError as error:
                os.write(2, f"{error}\n".encode())
            finally:
                os._exit(127)
        return keeper

    def _follow_zygote(self) -> None:
        if self._zygote is None or self._zygote_replies is None:
            return
        for reply in self._zygote_replies.take():
            self._import_seconds = reply["import_seconds"]
        waiting = [watch for watch in self._watches if watch.job["fork"] and not watch.keeper]
        if any(time.monotonic() - watch.attempt.started > LONGEST_IMPORT for watch in waiting):
            self._zygote.kill()
        if self._zygote_replies.closed:
            self._zygote = self._zygote_replies = None
            for watch in waiting:
                watch.read()
                if not watch.keeper:
                    watch.refresh, watch.ended = "torch could not be imported ahead of it", True

    def _enforce(self) -> None:
        processes.reap()
        if any(watch.keeper and time.monotonic() - watch.attempt.started > TICK_SECONDS for watch in self._watches):
            snapshot = processes.Snapshot()
            for watch in self._watches:
                watch.enforce(snapshot)

    def _finish(self, watch: Watch) -> None:
        self._watches.remove(watch)
        if watch.attempt.stopped == "parent":
            self._kill_strays()
        if watch.refresh:
            self._start({**watch.job, "fork": False, "refreshed": watch.refresh})
        else:
            watch.report(forked=watch.job["fork"], refreshed=watch.job.get("refreshed"))
        watch.close()

    def _kill_strays(self) -> None:
        """A repro that killed its keeper is now a child of this process."""
        spare = [watch.keeper for watch in self._watches] + ([self._zygote.pid] if self._zygote else [])
        processes.kill_below(os.getpid(), spare)
