"""The host's end of the conversation with a cell's supervisor."""

from __future__ import annotations

import contextlib
import itertools
import json
import queue
import signal
import threading
from collections.abc import Iterator
from typing import Any

from repromatrix.backends.protocol import Connection
from repromatrix.errors import Cancelled, CellError

Message = dict[str, Any]
SIGNAL_GRACE_SECONDS = 0.5


class Link:
    """Any number of threads may run jobs at once."""

    def __init__(self, connection: Connection, setup: Message, cancelled: threading.Event) -> None:
        self._connection = connection
        self._cancelled = cancelled
        self._ids = itertools.count()
        self._inboxes: dict[int, queue.SimpleQueue[Message]] = {}
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._send({"setup": setup})

    def run(self, job: Message) -> Message:
        *_, last = self.stream(job)
        return last

    def stream(self, job: Message) -> Iterator[Message]:
        """What the supervisor says of the job; the last message has `ended`."""
        job_id = next(self._ids)
        inbox = self._inboxes[job_id] = queue.SimpleQueue()
        self._send({**job, "id": job_id})
        while job_id in self._inboxes:
            alive = self._reader.is_alive()
            try:
                message = inbox.get(timeout=0.1)
            except queue.Empty:
                self._give_up_unless(alive)
                continue
            # A scheduler that ends a job signals all its processes, in any order. That is not the repro's crash.
            was_signalled = message.get("code") in (-signal.SIGTERM, -signal.SIGKILL) and not message.get("stopped")
            if was_signalled and self._cancelled.wait(SIGNAL_GRACE_SECONDS):
                raise Cancelled
            if message.get("ended"):
                del self._inboxes[job_id]
            yield message

    def close(self) -> None:
        self._connection.hang_up()
        self._reader.join(3)
        self._connection.close()

    def _give_up_unless(self, alive: bool) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if not alive:
            errors = self._connection.errors()
            cause = last_line(errors) or "it was killed, or its engine went away"
            raise CellError(f"the cell stopped before its repros were done: {cause}", errors)

    def _send(self, message: Message) -> None:
        with self._sending, contextlib.suppress(OSError, ValueError):  # the reader notices that the cell is gone
            self._connection.send(json.dumps(message).encode() + b"\n")

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for message in messages_from(self._connection):
                if message.get("job") in self._inboxes:
                    self._inboxes[message["job"]].put(message)


def messages_from(connection: Connection) -> Iterator[Message]:
    for line in connection.lines():
        try:
            message = json.loads(line)
        except ValueError:
            continue  # a site's start-up files may print
        if isinstance(message, dict):
            yield message


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()
