"""Files in place of named pipes, which each side polls. Only the job's output is a pipe, so a flood fills no disk."""

from __future__ import annotations

import os
from collections.abc import Callable
from io import SEEK_CUR, SEEK_END, FileIO  # a repro may patch `open`
from time import sleep  # likewise

from .names import ANSWERS, EVENTS, READ_BYTES

_JOBS_POLL_SECONDS = 0.001
_SUPERVISORS_POLL_SECONDS = 0.005


def answer_to(question: Callable[[], None], folder: str) -> bytes:
    with FileIO(f"{folder}/{ANSWERS}") as answers:
        answers.seek(0, SEEK_END)
        question()
        while not (answer := _read_on(answers, 1)):
            sleep(_JOBS_POLL_SECONDS)
        return answer


class JobFiles:
    """The supervisor's ends. It keeps the job's end of `output` too, so that the pipe never reads as closed."""

    def __init__(self, folder: str, output: tuple[int, int]) -> None:
        self._events = FileIO(os.path.join(folder, EVENTS), "w+")
        self._answers = FileIO(os.path.join(folder, ANSWERS), "w")
        self._output, self.jobs_output = output
        self.readable: list[int] = []

    def read_events(self) -> bytes | None:
        return _read_on(self._events, READ_BYTES) or None

    def answer(self, byte: bytes) -> None:
        self._answers.write(byte)

    def close(self) -> None:
        self._events.close()
        self._answers.close()
        os.close(self._output)
        os.close(self.jobs_output)


def _read_on(file: FileIO, size: int) -> bytes:
    file.seek(0, SEEK_CUR)  # or a C runtime, such as Wine's, may remember that it has met the end
    return file.read(size)


def wait_for(descriptors: list[int], seconds: float) -> None:
    sleep(min(seconds, _SUPERVISORS_POLL_SECONDS))
