"""Regular expressions that users give, searched with a time limit.

A search by `re` may take years, and meanwhile holds the interpreter's lock, so that no thread or signal handler runs.
It is therefore done in another process. That keeps the exact meaning of `re`, which no other engine has.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import logging
import re
import subprocess
import sys
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from repromatrix.util.commands import log_command
from repromatrix.util.system.processes import OUT_OF_REACH_OF_CTRL_C

log = logging.getLogger(__name__)

SECONDS_FOR_EACH = 0.02  # a thousand times what a usual search takes
SECONDS_IN_RESERVE = 2.0  # shared by all the searches of one pattern that need more
MOST_OVERRUNS = 20  # after these, a pattern is not tried again

_PROGRAM = Path(__file__).with_name("pattern_searcher.py")


@dataclass
class Pattern:
    """A regular expression that is not found where the search takes too long. Safe across threads.

    `name` says where the user wrote it, and `consequence` what it means for them that a search was stopped.
    """

    expression: str
    name: str
    consequence: str

    def __post_init__(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # about what "[[" may mean one day
            re.compile(self.expression)
        self._lock = threading.Lock()
        self._answers: dict[str, bool | None] = {}  # by text; None where the search was stopped
        self._reserve = SECONDS_IN_RESERVE
        self._overruns = 0

    def found_in(self, text: str) -> bool:
        return self._answer(text) is True

    def too_slow_for(self, text: str) -> bool:
        return self._answer(text) is None

    def _answer(self, text: str) -> bool | None:
        with self._lock:
            if text not in self._answers:
                self._answers[text] = self._search(text)
            return self._answers[text]

    def _search(self, text: str) -> bool | None:
        if self._overruns >= MOST_OVERRUNS:
            return None
        reply = _searcher.search(self.expression, text, SECONDS_FOR_EACH + self._reserve)
        if reply is None:
            self._note_overrun()
            return None
        excess = max(0.0, reply.seconds - SECONDS_FOR_EACH)
        self._reserve = max(0.0, self._reserve - excess)
        return reply.is_found

    def _note_overrun(self) -> None:
        self._reserve = 0.0
        self._overruns += 1
        if self._overruns == 1:
            advice = "Simplify it: the usual cause is a repeat inside a repeat, as in (a+)+."
            log.warning("repromatrix: %s takes too long on a message, so %s. %s", self.name, self.consequence, advice)
        if self._overruns == MOST_OVERRUNS:
            log.warning("repromatrix: %s took too long %d times, and is not tried again.", self.name, MOST_OVERRUNS)


class _Reply(NamedTuple):
    is_found: bool
    seconds: float


class _Searcher:
    """The process that does the searches. It starts when it is needed, and ends when its input closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def search(self, expression: str, text: str, seconds: float) -> _Reply | None:
        """Return None if the search did not end in time."""
        request = json.dumps([expression, text, seconds]) + "\n"
        with self._lock:
            line = b""
            try:
                with contextlib.suppress(OSError):
                    line = self._ask(request.encode())
            finally:
                if not line:  # also after Ctrl-C, or its late reply would be taken for the next one
                    self.stop()
        return _Reply(*json.loads(line)) if line else None

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process is not None:
            process.kill()
            with contextlib.suppress(OSError), process:
                pass  # leaving the block closes its pipes, and waits for it

    def _ask(self, request: bytes) -> bytes:
        process = self._process = self._process or _start_searcher()
        assert process.stdin and process.stdout
        process.stdin.write(request)
        process.stdin.flush()
        return process.stdout.readline()


def _start_searcher() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-I", "-S", "-W", "ignore", str(_PROGRAM)]
    log_command(command)
    # Ctrl-C would pass for an overrun.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **OUT_OF_REACH_OF_CTRL_C
    )


_searcher = _Searcher()
atexit.register(_searcher.stop)
