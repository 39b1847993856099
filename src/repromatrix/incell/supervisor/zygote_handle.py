"""The supervisor's handles on its zygotes: a plain one, and a fork of it that also has torch's lazy parts."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess

from .. import FOLDER
from ..channel import Message, Reader, send

ENTRY = os.path.join(FOLDER, "entry.py")


class Zygote:
    def __init__(self) -> None:
        their_requests, self._requests = os.pipe()
        replies, their_replies = os.pipe()
        self.their_ends = (their_requests, their_replies)
        self.replies = Reader(replies)
        self.our_ends = (self._requests, replies)
        self.pid = 0
        self.import_seconds = 0.0

    @property
    def alive(self) -> bool:
        return not self.replies.closed

    def request(self, job_file: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # `read` will show that it is gone
            send(self._requests, {"job_file": job_file})

    def read(self) -> None:
        for reply in self.replies.take():
            self.pid = reply["pid"]
            self.import_seconds = reply["import_seconds"]


def start_zygotes(python: str, environ: dict[str, str], settings: Message) -> list[Zygote]:
    zygotes = [Zygote() for _ in range(2 if settings["lazy_parts"] else 1)]
    pipes = [zygote.their_ends for zygote in zygotes]
    passed = [descriptor for ends in pipes for descriptor in ends]
    nowhere = subprocess.DEVNULL
    command = [python, ENTRY, "zygote", json.dumps({**settings, "pipes": pipes})]
    process = subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=passed, env=environ, cwd=settings["root"]
    )
    zygotes[0].pid = process.pid
    for descriptor in passed:
        os.close(descriptor)
    return zygotes
