"""Joins the user's standard streams to a container."""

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

from repromatrix.backends.docker.connection import ContainerConnection

if TYPE_CHECKING:
    from docker import DockerClient

_STDIN = 0
_STDOUT = 1
_CHUNK_BYTES = 4096


def is_interactive() -> bool:
    return os.isatty(_STDIN) and os.isatty(_STDOUT)


def attach(client: DockerClient, connection: ContainerConnection, *, tty: bool) -> int:
    """Pass input and output on until the container ends, and return its exit status."""
    tty_mode = _raw_mode(client, connection.id) if tty else contextlib.nullcontext()
    with ThreadPoolExecutor(max_workers=1) as waiter, tty_mode:
        # Start waiting at once: the container removes itself when it ends, and its status goes with it.
        ending = waiter.submit(client.api.wait, connection.id)
        try:
            threading.Thread(target=_pass_input, args=[connection], daemon=True).start()
            if tty:
                _pass_raw_output(connection)
            else:
                _pass_framed_output(connection)
        except BaseException:
            connection.close()
            raise
        return int(ending.result()["StatusCode"])


def _pass_input(connection: ContainerConnection) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(_STDIN, _CHUNK_BYTES):
            connection.send(data)
        connection.socket.shutdown(socket.SHUT_WR)


def _pass_raw_output(connection: ContainerConnection) -> None:
    while data := connection.socket.recv(_CHUNK_BYTES):
        os.write(_STDOUT, data)


def _pass_framed_output(connection: ContainerConnection) -> None:
    for frame in connection.frames():
        output = sys.stderr if frame.is_stderr else sys.stdout
        output.buffer.write(frame.data)
        output.flush()


@contextlib.contextmanager
def _raw_mode(client: DockerClient, container_id: str) -> Iterator[None]:
    """Send every key straight to the container, and keep its TTY the size of the user's window."""

    def follow_size(*_: object) -> None:
        with contextlib.suppress(OSError):
            size = os.get_terminal_size()
            client.api.resize(container_id, size.lines, size.columns)

    previous_attributes = termios.tcgetattr(_STDIN)
    previous_handler = signal.signal(signal.SIGWINCH, follow_size)
    try:
        setraw(_STDIN)
        follow_size()
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, previous_attributes)
        signal.signal(signal.SIGWINCH, previous_handler)
