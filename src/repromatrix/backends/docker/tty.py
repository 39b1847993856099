"""Joins the user's terminal to a container."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import sys
import termios
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from tty import setraw
from typing import TYPE_CHECKING

from repromatrix.backends.docker.containers import ContainerConnection

if TYPE_CHECKING:
    from docker import DockerClient


def attach(client: DockerClient, connection: ContainerConnection, *, tty: bool) -> int:
    """Returns the container's exit code."""
    with ThreadPoolExecutor(1) as waiter, _raw_terminal(client, connection.id) if tty else contextlib.nullcontext():
        ended = waiter.submit(client.api.wait, connection.id)
        try:
            threading.Thread(target=_pass_input, args=[connection], daemon=True).start()
            if tty:
                while data := connection.socket.recv(4096):
                    os.write(1, data)
            else:
                for stream, data in connection.frames():
                    output = sys.stderr if stream == 2 else sys.stdout
                    output.buffer.write(data)
                    output.flush()
        except BaseException:
            connection.close()
            raise
        return int(ended.result()["StatusCode"])


def _pass_input(connection: ContainerConnection) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 4096):
            connection.send(data)
        connection.socket.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _raw_terminal(client: DockerClient, container_id: str) -> Iterator[None]:
    def follow_size(*_: object) -> None:
        with contextlib.suppress(OSError):
            size = os.get_terminal_size()
            client.api.resize(container_id, size.lines, size.columns)

    settings = termios.tcgetattr(0)
    before = signal.signal(signal.SIGWINCH, follow_size)
    try:
        setraw(0)
        follow_size()
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)
        signal.signal(signal.SIGWINCH, before)
