"""JSON lines between the processes of a cell."""

from __future__ import annotations

import fcntl
import json
import os
from typing import Any, Dict

Message = Dict[str, Any]

# A repro may patch any of these while it runs.
_open, _write, _close, _dumps = os.open, os.write, os.close, json.dumps


def send(descriptor: int, message: Message) -> None:
    data = memoryview(_dumps(message).encode() + b"\n")
    while data:
        data = data[_write(descriptor, data) :]


def emit(job: Message, event: str, **details: Any) -> None:
    """Tells the supervisor. The pipe is opened by name each time, as a repro may close every descriptor."""
    descriptor = _open(job["folder"] + "/events", os.O_WRONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        send(descriptor, {"event": event, **details})
    finally:
        _close(descriptor)


class Reader:
    """Takes whole messages from a descriptor without ever blocking."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.closed = False
        self._partial = b""

    def take(self) -> list[Message]:
        chunks = [self._partial]
        try:
            while not self.closed:
                chunks.append(os.read(self.descriptor, 1 << 16))
                self.closed = not chunks[-1]
        except BlockingIOError:
            pass
        *lines, self._partial = b"".join(chunks).split(b"\n")
        messages = []
        for line in lines:
            try:
                messages.append(json.loads(line))
            except ValueError:
                continue  # its writer was killed midway
        return messages
