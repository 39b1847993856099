"""JSON lines between the processes of a cell."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from .system import pipes
from .system.pipes.names import EVENTS
from .wire import TextEnum

if TYPE_CHECKING:
    from .messages import Event, Job, ZygoteReply, ZygoteRequest
    from .wire import Ready, Report

STDIN = 0
STDOUT = 1
STDERR = 2

JOB_FILE = "job.json"  # in each job's folder
YES = b"y"
NO = b"n"

# Taken at import, because a repro may patch any of them while it runs.
_write = os.write
_dumps = json.dumps

Message = TypeVar("Message")


class EventKind(TextEnum):
    """What a job or its keeper tells the supervisor. `messages` has the fields of each event."""

    KEEPER_STARTED = "keeper-started"
    JOB_STARTED = "job-started"  # the job's process exists, and its time runs
    PYTHON_BEGAN = "python-began"  # its interpreter works
    RANK_STARTED = "rank-started"  # under torchrun
    READ = "read"  # it depends on a file of the project
    PORT_BOUND = "port-bound"
    FORK_ABANDONED = "fork-abandoned"  # it must start again in a new interpreter
    OBSERVED = "observed"  # the probe saw the stack
    LISTED = "listed"  # pytest found the files
    COLLECTED = "collected"  # pytest listed a file's tests
    SELECTED = "selected"  # pytest found the requested tests
    CONCLUDED = "concluded"  # the repro has a finding
    OWN_TESTS_SEEN = "own-tests-seen"  # a script ended, with tests in it
    RECORDED = "recorded"  # a test gave a value to `record_property`
    WORKED = "worked"  # the repro's own work has been measured
    ENDING = "ending"  # what the repro's process shows as it ends
    SESSION_FAILED = "session-failed"
    PYTEST_RETURNED = "pytest-returned"
    JOB_EXITED = "job-exited"

    # A case is one test of a job that runs several.
    UNFORKABLE = "unforkable"  # a fork of the process that collected the tests would not equal a new one
    FORKING = "forking"  # the file is collected, and its tests follow
    CASE_STARTED = "case-started"
    CASE_ENDED = "case-ended"  # its process goes on
    CASE_EXITED = "case-exited"  # its process is gone


def send(descriptor: int, *messages: Event | Ready | Report | ZygoteRequest | ZygoteReply) -> None:
    """Send them in one write. Waking the reader costs more than the bytes."""
    unsent = memoryview(_as_lines(messages))
    while unsent:
        written = _write(descriptor, unsent)
        unsent = unsent[written:]


def _as_lines(messages: tuple[object, ...]) -> bytes:
    return "".join(_dumps(message) + "\n" for message in messages).encode()


def emit(job: Job, *events: Event) -> None:
    """Send events to the supervisor."""
    # Opened by name each time, because a repro may close every descriptor.
    pipes.append(f"{job['folder']}/{EVENTS}", _as_lines(events))


def ask(job: Job, *events: Event) -> bool:
    """Send events, and wait until the supervisor has dealt with them. Return whether the job may go on."""
    *earlier, last = events
    question = [*earlier, {**last, "wants_answer": True}]
    return pipes.answer_to(lambda: emit(job, *question), job["folder"]) == YES  # type: ignore[arg-type]


def read_job(job_file: str) -> Job:
    with open(job_file) as file:
        job: Job = json.load(file)
    return job


class Reader(Generic[Message]):
    """Takes whole messages without ever blocking."""

    def __init__(self, read_waiting: Callable[[], bytes | None]) -> None:
        self.closed = False
        self._read_waiting = read_waiting
        self._partial_line = bytearray()  # one message may be megabytes long

    @classmethod
    def of_pipe(cls, descriptor: int) -> Reader[Message]:
        pipes.stop_blocking(descriptor)
        return cls(lambda: pipes.read_waiting(descriptor))

    def take(self) -> list[Message]:
        data = self._read_available()
        self._partial_line += data
        if b"\n" not in data:
            return []
        *lines, self._partial_line = self._partial_line.split(b"\n")
        messages = []
        for line in lines:
            try:
                messages.append(json.loads(line))
            except ValueError:
                continue  # its writer was killed midway
        return messages

    def _read_available(self) -> bytes:
        chunks = []
        while not self.closed and (chunk := self._read_waiting()) is not None:
            chunks.append(chunk)
            self.closed = not chunk
        return b"".join(chunks)
