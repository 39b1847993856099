"""Sessions and process groups."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

OUT_OF_REACH_OF_CTRL_C: dict[str, Any] = {"start_new_session": True}  # for Popen

# A detached watcher reads our pipe. A line means that the command is done; the pipe closing means that we are gone.
_WATCHER = """
exec 3<&0 </dev/null
( (read -r _ <&3 || { trap '' TERM; kill 0; sleep 1; kill -9 0; }) >/dev/null 2>&1 & )
exec "$@" 3<&-
"""


@contextlib.contextmanager
def tethered(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Start a command that ends if the block raises or this process dies. Its standard input is empty."""
    watchers_end, our_end = os.pipe()
    try:
        watched = ["/bin/sh", "-c", _WATCHER, "sh", *command]
        with subprocess.Popen(watched, stdin=watchers_end, **OUT_OF_REACH_OF_CTRL_C, **options) as process:
            try:
                yield process
                os.write(our_end, b"\n")
            finally:
                os.close(our_end)
    finally:
        os.close(watchers_end)


def kill_with_its_children(process: subprocess.Popen[bytes]) -> None:
    os.killpg(process.pid, signal.SIGKILL)
