"""The one owner of standard error during a run: plain lines, and on a terminal a live count below them."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from repromatrix.results.records import Result

if TYPE_CHECKING:
    from rich.status import Status

QUIET_SECONDS = 30  # a log should show life at least this often
MOST_FAILURES = 20  # for each cell; the table lists the rest


class Progress:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._new: Counter[str] = Counter()
        self._pending: set[tuple[str, str]] = set()
        self._active: dict[str, None] = {}
        self._last_line = time.monotonic()
        self._closed = threading.Event()
        self._status: Status | None = None
        if sys.stderr.isatty():
            with contextlib.suppress(ImportError):
                from rich.console import Console

                self._status = Console(stderr=True, markup=False, highlight=False).status("")
        threading.Thread(target=self._show_life, daemon=True).start()

    def say(self, text: str, cell: str | None = None) -> None:
        line = "".join(char if char.isprintable() else " " for char in (f"[{cell}] {text}" if cell else text))
        with self._lock, contextlib.suppress(OSError, ValueError):  # a closed pipe must not end the run
            self._last_line = time.monotonic()
            if self._status:
                self._status.console.print(line, soft_wrap=True, emoji=False)
            else:
                print(line, file=sys.stderr, flush=True)

    def cell_started(self, cell: str) -> None:
        with self._lock:
            self._active[cell] = None
            self._refresh()

    def result(self, result: Result) -> None:
        with self._lock:
            if result.pending:
                self._pending.discard((result.cell, result.file))
                self._pending.add((result.cell, result.repro))
            else:
                self._pending.discard((result.cell, result.repro))
                self._outcomes[result.cell][result.outcome] += 1
                self._new[result.cell] += result.is_new
                if result.is_new and self._new[result.cell] <= MOST_FAILURES:
                    self.say(f"{result.outcome}: {result.repro}", result.cell)
            self._refresh()

    def cell_ended(self, cell: str, reason: str | None) -> None:
        with self._lock:
            self._active.pop(cell, None)
            counts = ", ".join(
                f"{count} {outcome}" for outcome, count in self._outcomes.pop(cell, Counter()).most_common()
            )
            self.say(reason or f"done: {counts}", cell)
            self._refresh()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._refresh()

    def _summary(self) -> str:
        done = sum(self._outcomes[cell].total() for cell in self._active)
        doing = f"{done} done, {len(self._pending)} to go" if self._pending else "setting up"
        return f"{', '.join(self._active)}: {doing}"

    def _refresh(self) -> None:
        if self._status and self._active and not self._closed.is_set():
            self._status.update(self._summary())
            self._status.start()
        elif self._status:
            self._status.stop()

    def _show_life(self) -> None:
        while not self._status and not self._closed.wait(5):
            with self._lock:
                if self._active and time.monotonic() - self._last_line > QUIET_SECONDS:
                    self.say(f"at work on {self._summary()}")
