"""The supervisor's handle on its zygote."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from typing import TYPE_CHECKING

from .. import ENTRY
from ..channel import Reader, send
from ..system import processes
from ..wire import JobDefaults, Role
from ..workspace import Workspace

if TYPE_CHECKING:
    from ..messages import ZygotePipes, ZygoteReply, ZygoteSetup


class ZygoteHandle:
    def __init__(self) -> None:
        their_requests, our_requests = os.pipe()
        our_replies, their_replies = os.pipe()
        self.their_pipes: ZygotePipes = {"requests": their_requests, "replies": their_replies}
        self.their_ends = [their_requests, their_replies]
        self.our_ends = [our_requests, our_replies]
        self.replies: Reader[ZygoteReply] = Reader.of_pipe(our_replies)
        self.readable = our_replies
        self.pid = 0  # until it is known
        self.import_seconds = 0.0
        self._requests = our_requests

    @property
    def alive(self) -> bool:
        return not self.replies.closed

    def request(self, job_file: str) -> None:
        """Ask for a fork that does the job."""
        with contextlib.suppress(BrokenPipeError):  # `read` will show that the zygote is gone
            send(self._requests, {"job_file": job_file})

    def read(self) -> None:
        for reply in self.replies.take():
            self.pid = reply["pid"]
            self.import_seconds = reply["import_seconds"]

    def kill(self) -> None:
        if self.pid:
            processes.kill([self.pid])


def start_zygote(workspace: Workspace, defaults: JobDefaults) -> ZygoteHandle:
    zygote = ZygoteHandle()
    setup: ZygoteSetup = {"jobs": defaults, "pipes": zygote.their_pipes}
    process = subprocess.Popen(
        [workspace.python, ENTRY, Role.ZYGOTE, json.dumps(setup)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=zygote.their_ends,
        env=workspace.environ,
        cwd=defaults["root"],
    )
    zygote.pid = process.pid
    for descriptor in zygote.their_ends:
        os.close(descriptor)
    return zygote
