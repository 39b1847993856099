"""Running other programs. Each command is logged, and a tethered one ends when this process does."""

from __future__ import annotations

import contextlib
import logging
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from repromatrix.errors import Cancelled
from repromatrix.util.system import processes

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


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
    streams = {"stdout": subprocess.PIPE, "stderr": stderr, "encoding": "utf-8", "errors": "replace"}
    with processes.tethered(command, env=environ, cwd=cwd, **streams) as process:
        yield process


def _wait_for(process: subprocess.Popen[str], cancelled: threading.Event) -> tuple[str, str]:
    while not cancelled.is_set():
        try:
            return process.communicate(timeout=_POLL_SECONDS)
        except subprocess.TimeoutExpired:
            continue
    raise Cancelled
