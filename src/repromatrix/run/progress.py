"""The one owner of standard error during a run: plain lines and, on a terminal, a live count below them."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import CellRecord, Result

if TYPE_CHECKING:
    from rich.status import Status

QUIET_SECONDS = 30  # a CI log should show life at least this often
POLL_SECONDS = 5
MOST_FAILURES = 20  # announced for each cell; the table lists the rest


class Progress:
    def __init__(self) -> None:
        self.announces_outcomes = True
        self._lock = threading.RLock()
        self._active_cells: list[str] = []
        self._outcomes: defaultdict[str, dict[str, Outcome]] = defaultdict(dict)  # by cell, and then by repro
        self._new_failures: Counter[str] = Counter()  # by cell
        self._pending: set[tuple[str, str]] = set()  # (cell, repro)
        self._said_once: set[str] = set()
        self._stage = ""
        self._last_line_at = time.monotonic()
        self._closed = threading.Event()
        self._live_line = _make_live_line()
        if self._live_line is None:
            threading.Thread(target=self._show_life, daemon=True).start()

    def say(self, text: str, cell: str | None = None) -> None:
        if cell:
            text = f"[{cell}] {text}"
        line = "".join(character if character.isprintable() else " " for character in text)
        with self._lock, contextlib.suppress(OSError, ValueError):  # a closed pipe must not end the run
            self._last_line_at = time.monotonic()
            if self._live_line:
                self._live_line.console.print(line, soft_wrap=True, emoji=False)
            else:
                print(line, file=sys.stderr, flush=True)

    def say_once(self, text: str) -> None:
        with self._lock:
            if text not in self._said_once:
                self._said_once.add(text)
                self.say(text)

    def stage(self, text: str) -> None:
        """Show this in place of the count of repros."""
        with self._lock:
            self._stage = text
            self._refresh()

    def cell_started(self, cell: str) -> None:
        with self._lock:
            self._active_cells.append(cell)
            self._refresh()

    def result(self, result: Result) -> None:
        with self._lock:
            if result.pending:
                self._pending.discard((result.cell, result.file))  # its tests are now known by name
                self._pending.add((result.cell, result.repro))
            else:
                self._pending.discard((result.cell, result.repro))
                self._count(result)
            self._refresh()

    def cell_ended(self, record: CellRecord) -> None:
        with self._lock:
            self._active_cells.remove(record.id)
            outcomes = Counter(self._outcomes.pop(record.id, {}).values())
            if record.reason:
                self.say(f"{record.status.replace('-', ' ')}: {record.reason}", record.id)
            elif self.announces_outcomes:
                counts = [f"{number} {outcome}" for outcome, number in outcomes.most_common()]
                self.say(f"done: {', '.join(counts)}", record.id)
            self._refresh()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._refresh()

    def _count(self, result: Result) -> None:
        outcomes = self._outcomes[result.cell]
        is_news = outcomes.get(result.repro) != result.outcome
        outcomes[result.repro] = result.outcome
        if result.is_new and is_news and self.announces_outcomes:
            self._new_failures[result.cell] += 1
            if self._new_failures[result.cell] <= MOST_FAILURES:
                self.say(f"{result.outcome}: {result.repro}", result.cell)

    def _summary(self) -> str:
        cells = ", ".join(self._active_cells)
        done = sum(len(self._outcomes[cell]) for cell in self._active_cells)
        if self._stage:
            return f"{cells}: {self._stage}"
        if not self._pending:
            return f"{cells}: setting up"
        return f"{cells}: {done} done, {len(self._pending)} to go"

    def _refresh(self) -> None:
        if self._live_line is None:
            return
        if self._active_cells and not self._closed.is_set():
            self._live_line.update(self._summary())
            self._live_line.start()
        else:
            self._live_line.stop()

    def _show_life(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with self._lock:
                quiet_for = time.monotonic() - self._last_line_at
                if self._active_cells and quiet_for > QUIET_SECONDS:
                    self.say(f"at work on {self._summary()}")


def _make_live_line() -> Status | None:
    if not sys.stderr.isatty():
        return None
    try:
        from rich.console import Console
    except ImportError:  # interpreter cells run straight from src/, where it may be missing
        return None
    return Console(stderr=True, markup=False, highlight=False).status("")
