"""Running other programs. Each command is logged, and a tethered one ends when this process does."""

from __future__ import annotations

import contextlib
import logging
import os
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from repromatrix.errors import Cancelled

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
# A detached watcher reads our pipe. A line means that the command is done; the pipe closing means that we are gone.
_WATCHER = """
exec 3<&0 </dev/null
( (read -r _ <&3 || { trap '' TERM; kill 0; sleep 1; kill -9 0; }) >/dev/null 2>&1 & )
exec "$@" 3<&-
"""


def log_command(command: Sequence[str | Path]) -> None:
    """Log a command that is about to run. Call it wherever `subprocess` is used directly."""
    # Not shlex.join: it escapes a quote inside a word, and a mask would no longer recognise a secret that holds one.
    words = [word if word == shlex.quote(word) else f"'{word}'" for word in map(str, command)]
    log.debug("$ %s", " ".join(words))


def run_tethered(
    command: Sequence[str | Path],
    cancelled: threading.Event,
    *,
    environ: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command that ends when `cancelled` is set or this process dies, even by `kill -9`."""
    with tethered(command, environ=environ, cwd=cwd) as process:
        output, errors = _wait_for(process, cancelled)
    log.debug("%s exited with status %d", Path(command[0]).name, process.returncode)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


@contextlib.contextmanager
def tethered(
    command: Sequence[str | Path],
    *,
    environ: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stderr: int = subprocess.PIPE,
) -> Iterator[subprocess.Popen[str]]:
    """Start a command that ends if the block raises or this process dies. Its standard input is empty."""
    log_command(command)
    watchers_end, our_end = os.pipe()
    try:
        with subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "sh", *command],
            stdin=watchers_end,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environ,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                yield process
                os.write(our_end, b"\n")
            finally:
                os.close(our_end)
    finally:
        os.close(watchers_end)


def _wait_for(process: subprocess.Popen[str], cancelled: threading.Event) -> tuple[str, str]:
    while not cancelled.is_set():
        try:
            return process.communicate(timeout=_POLL_SECONDS)
        except subprocess.TimeoutExpired:
            continue
    raise Cancelled
