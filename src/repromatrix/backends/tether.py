"""Child processes that end when this one does, even by `kill -9`."""

from __future__ import annotations

import contextlib
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

# A detached watcher reads our pipe. A line means that the command is done; the pipe closing means that we are gone.
WATCHER = """
exec 3<&0 </dev/null
( (read -r _ <&3 || { trap '' TERM; kill 0; sleep 1; kill -9 0; }) >/dev/null 2>&1 & )
exec "$@" 3<&-
"""


class Cancelled(Exception):
    """The run was interrupted."""


def run_tethered(
    command: Sequence[str | Path],
    cancelled: threading.Event,
    *,
    environ: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    watched, held = os.pipe()
    try:
        with subprocess.Popen(
            ["/bin/sh", "-c", WATCHER, "sh", *command],
            stdin=watched,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environ,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                while not cancelled.is_set():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        output, errors = process.communicate(timeout=0.1)
                        os.write(held, b"\n")
                        return subprocess.CompletedProcess(command, process.returncode, output, errors)
                raise Cancelled
            finally:
                os.close(held)
    finally:
        os.close(watched)
