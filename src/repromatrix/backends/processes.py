"""A connection to a cell that is a child process of ours."""

from __future__ import annotations

import contextlib
import logging
import mmap
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from repromatrix.errors import BackendFailed
from repromatrix.util.commands import log_command
from repromatrix.util.system import processes

log = logging.getLogger(__name__)

_SECONDS_TO_END = 5
_MAX_ERROR_BYTES = 2**16


class ProcessConnection:
    def __init__(self, command: Sequence[str], environ: Mapping[str, str]) -> None:
        log_command(command)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=environ,
                cwd="/",
                **processes.OUT_OF_REACH_OF_CTRL_C,  # or it would look like the repro's crash
            )
        except OSError as error:
            self._errors.close()
            raise BackendFailed(f"could not start {command[0]}: {error.strerror}") from error

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def lines(self) -> Iterator[bytes]:
        assert self._process.stdout
        yield from self._process.stdout

    def errors(self) -> str:
        # A map leaves alone the file's position, which the process shares.
        with contextlib.suppress(ValueError), mmap.mmap(self._errors.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data[:_MAX_ERROR_BYTES].decode("utf-8", "replace")
        return ""  # an empty file cannot be mapped

    def hang_up(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        with self._process, self._errors:  # leaving the block closes their files
            try:
                self._process.wait(_SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                log.debug("killing process %d, which did not end when its input closed", self._process.pid)
                processes.kill_with_its_children(self._process)
