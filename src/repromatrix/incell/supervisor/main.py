"""The first process of a cell. It takes jobs on standard input and answers on standard output.

When its input closes, as it does even if the host is killed, it ends everything below it and exits.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import select
import signal
import sys
import time

from .. import processes, workspace
from ..channel import Message, Reader, send
from ..scratch import scratch_folder
from .keeper import fork_kept
from .watch import Watch, XdistWatch
from .zygote_handle import ENTRY, Zygote, start_zygotes

TICK_SECONDS = 0.2
LONGEST_IMPORT = 600


def main() -> None:
    processes.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    with scratch_folder() as scratch:
        try:
            with contextlib.suppress(BrokenPipeError):
                Supervisor(scratch).serve()
        finally:
            processes.kill_below(os.getpid(), patience=1.5)
            processes.reap()


class Supervisor:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._host = Reader(0)
        self._watches: list[Watch] = []
        self._numbers = itertools.count()
        self._python = sys.executable
        self._environ = dict(os.environ)
        self._shared: Message = {}
        self._zygotes: list[Zygote] = []

    def serve(self) -> None:
        next_tick = time.monotonic() + TICK_SECONDS
        while not self._host.closed:
            self._wait(max(0.0, next_tick - time.monotonic()))
            for message in self._host.take():
                if "setup" in message:
                    self._set_up(message["setup"])
                else:
                    self._start(message)
            self._follow_zygotes()
            for watch in self._watches:
                watch.read()
            if time.monotonic() >= next_tick:
                self._enforce()
                next_tick = time.monotonic() + TICK_SECONDS
            for watch in [watch for watch in self._watches if watch.ended]:
                self._finish(watch)

    def _wait(self, seconds: float) -> None:
        poll = select.poll()
        replies = [zygote.replies.descriptor for zygote in self._zygotes if zygote.alive]
        for descriptor in [0, *replies, *self._job_pipes()]:
            poll.register(descriptor, select.POLLIN)
        poll.poll(seconds * 1000)

    def _job_pipes(self) -> list[int]:
        return [pipe for watch in self._watches for pipe in (watch.output, watch.events.descriptor)]

    def _set_up(self, setup: Message) -> None:
        self._python, self._environ = workspace.set_up(self._scratch, setup)
        self._shared = {**setup["jobs"], "supervisor": os.getpid()}
        if setup["fork"]:
            self._zygotes = start_zygotes(self._python, self._environ, self._shared)

    def _zygote_for(self, job: Message) -> Zygote:
        return self._zygotes[-1 if job.get("uses_lazy_parts") else 0]

    def _start(self, request: Message) -> None:
        folder = os.path.join(self._scratch, str(next(self._numbers)))
        job = {**self._shared, **request, "folder": folder}
        job["environ"] = {} if job["keep_tmpdir"] else {"TMPDIR": folder + "/tmp"}
        job["fork"] = job["fork"] and bool(self._zygotes) and self._zygote_for(job).alive
        # A fork does not pay for the imports, so neither does a new interpreter's time limit.
        import_seconds = max([job.get("start_seconds", 0), *(zygote.import_seconds for zygote in self._zygotes)])
        timeout = job["timeout"] + (0 if job["fork"] else import_seconds)
        watch = (XdistWatch if job["kind"] == "xdist" else Watch)(job, timeout, lambda message: send(1, message))
        self._watches.append(watch)
        with open(folder + "/job.json", "w") as file:
            json.dump(job, file)
        if job["fork"]:
            self._zygote_for(job).request(file.name)
        else:
            watch.keeper = self._start_fresh(job, file.name)

    def _start_fresh(self, job: Message, job_file: str) -> int:
        ours = [pipe for zygote in self._zygotes for pipe in zygote.our_ends]
        keeper = fork_kept(job, close=ours + self._job_pipes())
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

    def _follow_zygotes(self) -> None:
        """A job whose zygote died, or never gets through its imports, starts again in a new interpreter."""
        for zygote in self._zygotes:
            zygote.read()
        for watch in self._watches:
            if not watch.keeper and not self._zygote_for(watch.job).alive:
                watch.read()
                if not watch.keeper:
                    watch.refresh, watch.ended = "torch could not be imported ahead of it", True
            elif not watch.keeper and time.monotonic() - watch.attempt.started > LONGEST_IMPORT:
                processes.send_signal(filter(None, [self._zygote_for(watch.job).pid]), signal.SIGKILL)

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
        spare = [watch.keeper for watch in self._watches] + [zygote.pid for zygote in self._zygotes]
        processes.kill_below(os.getpid(), spare)
