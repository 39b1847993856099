"""The host's end of the wire to a cell's supervisor."""

from __future__ import annotations

import contextlib
import itertools
import json
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from typing import cast

from repromatrix.backends.protocol import Connection
from repromatrix.errors import BackendFailed, Cancelled, CellError
from repromatrix.incell.wire import Report, Request, Ruling, Setup
from repromatrix.util.text import last_line

POLL_SECONDS = 0.1
SIGNAL_GRACE_SECONDS = 0.5
HANG_UP_SECONDS = 3
LONGEST_START_SECONDS = 600  # without squashfuse, Apptainer first unpacks the whole image
_ENDED_FROM_OUTSIDE = (-15, -9)  # SIGTERM, and SIGKILL, which Windows has no name for


class Link:
    """Any number of threads may run jobs at once."""

    def __init__(self, connection: Connection, setup: Setup, cancelled: threading.Event) -> None:
        self.can_fork = False  # until the cell says so
        self._connection = connection
        self._cancelled = cancelled
        self._job_ids = itertools.count()
        self._inboxes: dict[int, queue.SimpleQueue[Report]] = {}
        self._sending = threading.Lock()
        self._is_ready = threading.Event()
        self._reader = threading.Thread(target=self._deliver_reports, daemon=True)
        self._reader.start()
        self._send({"setup": setup})

    def wait_until_ready(self, backend_name: str) -> None:
        """Wait for the cell's first message. Raise BackendFailed if it never comes."""
        deadline = time.monotonic() + LONGEST_START_SECONDS
        while self._reader.is_alive() and time.monotonic() < deadline:
            if self._is_ready.wait(POLL_SECONDS):
                return
            if self._cancelled.is_set():
                raise Cancelled
        if not self._is_ready.is_set():
            raise failure_to_start(backend_name, self._connection)

    def run(self, request: Request) -> Report:
        """Run a job, and return its last report."""
        *_, last = self.stream(request)
        return last

    def stream(self, request: Request) -> Iterator[Report]:
        """Run a job, and yield each of its reports."""
        job_id = next(self._job_ids)
        self._inboxes[job_id] = queue.SimpleQueue()
        self._send({**request, "id": job_id})
        while job_id in self._inboxes:
            report = self._wait_for_report(self._inboxes[job_id])
            # A scheduler that ends a job signals all its processes, in any order. That is not the repro's crash.
            if _was_signalled_from_outside(report) and self._cancelled.wait(SIGNAL_GRACE_SECONDS):
                raise Cancelled
            if report.get("ended"):
                del self._inboxes[job_id]
            yield report

    def rule_on(self, report: Report, *, may_go_on: bool) -> None:
        self._send(Ruling(job=report["job"], may_go_on=may_go_on))

    def close(self) -> None:
        self._connection.hang_up()
        self._reader.join(HANG_UP_SECONDS)
        self._connection.close()

    def _wait_for_report(self, inbox: queue.SimpleQueue[Report]) -> Report:
        while True:
            was_alive = self._reader.is_alive()  # asked first, so that its last report is not missed
            with contextlib.suppress(queue.Empty):
                return inbox.get(timeout=POLL_SECONDS)
            if self._cancelled.is_set():
                raise Cancelled
            if not was_alive:
                errors = self._connection.errors()
                cause = last_line(errors) or "it was killed, or its engine went away"
                raise CellError(f"the cell stopped before its repros were done: {cause}", errors)

    def _send(self, message: Mapping[str, object]) -> None:
        with self._sending, contextlib.suppress(OSError, ValueError):  # the reader notices that the cell is gone
            self._connection.send(json.dumps(message).encode() + b"\n")

    def _deliver_reports(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for message in messages_from(self._connection):
                if "ready" in message:
                    self.can_fork = bool(message["can_fork"])
                    self._is_ready.set()
                report = cast(Report, message)
                if report.get("job") in self._inboxes:
                    self._inboxes[report["job"]].put(report)


def failure_to_start(backend_name: str, connection: Connection) -> BackendFailed:
    errors = connection.errors()
    cause = last_line(errors) or "it gave no answer"
    return BackendFailed(f"the cell did not start in {backend_name}: {cause}", errors)


def _was_signalled_from_outside(report: Report) -> bool:
    return report.get("code") in _ENDED_FROM_OUTSIDE and not report.get("stopped")


def messages_from(connection: Connection) -> Iterator[Mapping[str, object]]:
    """Yield each JSON object that the cell prints. A site's start-up files may print other lines."""
    for line in connection.lines():
        try:
            message = json.loads(line)
        except ValueError:
            continue
        if isinstance(message, dict):
            yield message
