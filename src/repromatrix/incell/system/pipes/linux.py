"""Named pipes, which wake their readers at once."""

from __future__ import annotations

import os
from collections.abc import Callable

from .descriptors import append as append
from .descriptors import print_in_utf_8 as print_in_utf_8
from .descriptors import read_waiting as read_waiting
from .descriptors import stop_blocking as stop_blocking
from .names import ANSWERS, EVENTS, OUTPUT

# Taken at import, because a repro may patch any of them while it runs.
_open = os.open
_read = os.read
_close = os.close


def answer_to(question: Callable[[], None], folder: str) -> bytes:
    descriptor = _open(f"{folder}/{ANSWERS}", os.O_RDONLY)
    try:
        question()
        return _read(descriptor, 1)
    finally:
        _close(descriptor)


class JobPipes:
    """The supervisor's ends."""

    def __init__(self, folder: str) -> None:
        self._events, self._output, self._answers = (_make(folder, name) for name in (EVENTS, OUTPUT, ANSWERS))
        self.readable = [self._output, self._events]
        self.descriptors = [*self.readable, self._answers]

    def read_events(self) -> bytes | None:
        return read_waiting(self._events)

    def read_output(self) -> bytes | None:
        return read_waiting(self._output)

    def answer(self, byte: bytes) -> None:
        os.write(self._answers, byte)

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)


def _make(folder: str, name: str) -> int:
    path = os.path.join(folder, name)
    os.mkfifo(path)
    # In both directions, so that the pipe does not read as closed between one writer and the next.
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def wait_for(descriptors: list[int], seconds: float) -> None:
    import select  # only the supervisor needs it, and each job would pay for it

    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    poll.poll(seconds * 1000)
