"""A connection to one Docker container, which is removed however its owner ends."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
import struct
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from docker import DockerClient

log = logging.getLogger(__name__)

_OWNER_LABEL = "repromatrix.owner"  # its value is "HOST PID_NAMESPACE PID"
_FRAME_HEADER = struct.Struct(">BxxxI")  # the stream's number, and the size of the data that follows
_STDERR_STREAM = 2
_MAX_ERROR_BYTES = 2**16
_SECONDS_TO_BE_REMOVED = 5


class Frame(NamedTuple):
    """A piece of a container's output. Without a TTY, Docker sends both streams over one socket."""

    is_stderr: bool
    data: bytes


class ContainerConnection:
    """The daemon closes the container's input when our end of the socket closes, as it does on `kill -9`."""

    def __init__(self, client: DockerClient, options: Mapping[str, Any]) -> None:
        self._client = client
        self._errors = b""
        labels = {_OWNER_LABEL: f"{_pid_namespace()} {os.getpid()}"}
        container = client.api.create_container(stdin_open=True, labels=labels, **options)
        self.id: str = container["Id"]
        log.debug("created the container %.12s from %s, to run %s", self.id, options["image"], options["entrypoint"])
        try:
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            # Depending on the transport, the SDK returns a socket or a file that wraps one.
            self._attachment: Any = client.api.attach_socket(self.id, streams)
            self.socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
        except BaseException:
            _remove(client, self.id)
            raise
        try:
            self.socket.settimeout(None)
            client.api.start(self.id)
        except BaseException:
            self.close()  # left to the garbage collector, the attachment prints a traceback on Python 3.13
            raise

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def frames(self) -> Iterator[Frame]:
        while header := self._receive(_FRAME_HEADER.size):
            stream, size = _FRAME_HEADER.unpack(header)
            yield Frame(is_stderr=stream == _STDERR_STREAM, data=self._receive(size))

    def lines(self) -> Iterator[bytes]:
        unfinished_line = b""
        for frame in self.frames():
            if frame.is_stderr:
                self._errors = (self._errors + frame.data)[-_MAX_ERROR_BYTES:]
            else:
                *lines, unfinished_line = (unfinished_line + frame.data).split(b"\n")
                yield from lines

    def errors(self) -> str:
        return self._errors.decode("utf-8", "replace")

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        _remove(self._client, self.id)
        response = getattr(self._attachment, "_response", self._attachment)
        for resource in (response, self._attachment, self.socket):
            resource.close()

    def _receive(self, size: int) -> bytes:
        """Return exactly `size` bytes, or nothing if the stream ends first."""
        data = b""
        while len(data) < size:
            try:
                chunk = self.socket.recv(size - len(data))
            except OSError:
                return b""
            if not chunk:
                return b""
            data += chunk
        return data


def remove_abandoned(client: DockerClient) -> int:
    """Remove the containers whose owner ran here and is gone. Return how many went.

    Only one that was created but never started can outlive its owner.
    """
    our_namespace = _pid_namespace()
    removed = 0
    for container in client.api.containers(all=True, filters={"label": _OWNER_LABEL}):
        namespace, _, pid = container["Labels"][_OWNER_LABEL].rpartition(" ")
        if namespace == our_namespace and not os.path.exists(f"/proc/{pid}"):  # noqa: PTH110
            log.debug("the container %.12s was abandoned by process %s", container["Id"], pid)
            _remove(client, container["Id"])
            removed += 1
    return removed


def _pid_namespace() -> str:
    """Return a name for where our process ids are valid. Another host or container uses the same numbers."""
    inode = Path("/proc/self/ns/pid").stat().st_ino
    return f"{socket.gethostname()} {inode}"


def _remove(client: DockerClient, container_id: str) -> None:
    from docker.errors import APIError

    log.debug("removing the container %.12s", container_id)
    with contextlib.suppress(OSError):  # the SDK's errors are OSErrors; the container or the daemon may be gone
        try:
            client.api.remove_container(container_id, force=True)
        except APIError as error:
            if error.status_code == HTTPStatus.CONFLICT:  # it is removing itself
                client.api.wait(container_id, timeout=_SECONDS_TO_BE_REMOVED, condition="removed")
