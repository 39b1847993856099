"""One Docker container, which is removed however its owner ends."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docker import DockerClient

OWNER_LABEL = "repromatrix.owner"
FRAME_HEADER = struct.Struct(">BxxxI")
STDERR = 2


def owner() -> str:
    """This process, told apart from one with the same id on another host or in another container."""
    return f"{socket.gethostname()} {os.stat('/proc/self/ns/pid').st_ino} {os.getpid()}"  # noqa: PTH116


def remove_abandoned(client: DockerClient) -> int:
    """Only one that was created but never started can outlive its owner."""
    here = owner().rpartition(" ")[0]
    abandoned = []
    for container in client.api.containers(all=True, filters={"label": OWNER_LABEL}):
        place, _, pid = container["Labels"][OWNER_LABEL].rpartition(" ")
        if place == here and not os.path.exists(f"/proc/{pid}"):  # noqa: PTH110
            abandoned.append(container["Id"])
    for container_id in abandoned:
        remove(client, container_id)
    return len(abandoned)


def remove(client: DockerClient, container_id: str) -> None:
    from docker.errors import APIError

    with contextlib.suppress(OSError):  # the SDK's errors are OSErrors; the container or the engine may be gone
        try:
            client.api.remove_container(container_id, force=True)
        except APIError as error:
            if error.status_code == 409:  # it is removing itself
                client.api.wait(container_id, timeout=5, condition="removed")


class ContainerConnection:
    """The engine closes the container's input when our end of the socket closes, as it does on `kill -9`."""

    def __init__(self, client: DockerClient, options: dict[str, Any]) -> None:
        self._client = client
        self._errors = b""
        self.id: str = client.api.create_container(stdin_open=True, labels={OWNER_LABEL: owner()}, **options)["Id"]
        try:
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            self._attachment: Any = client.api.attach_socket(self.id, streams)
            self.socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
            self.socket.settimeout(None)
            client.api.start(self.id)
        except BaseException:
            remove(client, self.id)
            raise

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        while header := self._receive(FRAME_HEADER.size):
            stream, size = FRAME_HEADER.unpack(header)
            yield stream, self._receive(size)

    def lines(self) -> Iterator[bytes]:
        partial = b""
        for stream, data in self.frames():
            if stream == STDERR:
                self._errors = (self._errors + data)[-(1 << 16) :]
            else:
                *lines, partial = (partial + data).split(b"\n")
                yield from lines

    def errors(self) -> str:
        return self._errors.decode("utf-8", "replace")

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        remove(self._client, self.id)
        response = getattr(self._attachment, "_response", self._attachment)
        for resource in (response, self._attachment, self.socket):
            resource.close()

    def _receive(self, size: int) -> bytes:
        """All of it, or nothing once the stream has ended."""
        data = b""
        with contextlib.suppress(OSError):
            while len(data) < size and (more := self.socket.recv(size - len(data))):
                data += more
        return data if len(data) == size else b""
