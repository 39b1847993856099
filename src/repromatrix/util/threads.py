"""Worker threads, and turns at a limited resource."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from repromatrix.errors import Cancelled

WIND_DOWN_SECONDS = 5
POLL_SECONDS = 0.1
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")

Item = TypeVar("Item")


def cores() -> int:
    """Return how many cores this process may use. A container's quota counts."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, CPU_QUOTA.read_text().split())
    except (OSError, ValueError):  # no such file, or a quota of "max"
        return allowed
    return max(1, min(allowed, quota // period))


class Workers:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self.errors: list[BaseException] = []

    def join(self) -> None:
        """Wait for all of them, and raise the first error."""
        for thread in self.threads:
            while thread.is_alive():  # on Windows, Ctrl-C cannot end a wait that has no limit
                thread.join(POLL_SECONDS)
        if self.errors:
            raise self.errors[0]

    def wind_down(self) -> None:
        """Wait a little for workers that were cancelled, but never for one that is stuck."""
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in self.threads:
            thread.join(max(0.0, deadline - time.monotonic()))


def start_workers(work: Callable[[Item], None], items: Iterable[Item], count: int) -> Workers:
    """Do `work` on the items in order, `count` at a time. After an error, no further item is begun."""
    waiting = deque(items)
    workers = Workers()

    def take_items() -> None:
        while not workers.errors:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException as error:
                workers.errors.append(error)

    for _ in range(min(count, len(waiting))):
        # Daemons, unlike a ThreadPoolExecutor's: one that is stuck in a pull must not hold up Ctrl-C.
        workers.threads.append(threading.Thread(target=take_items, daemon=True))
    for thread in workers.threads:
        thread.start()
    return workers


class Slots:
    """At most `count` holders at once, served in order. Holders that give the same key count as one."""

    def __init__(self, count: int, cancelled: threading.Event) -> None:
        self.count = count
        self.most_taken = 0  # at any one time
        self._cancelled = cancelled
        self._holders: Counter[object] = Counter()
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def take(self, key: object = None, *, least: int = 1, most: int = 1) -> Iterator[int]:
        """Wait for `least` slots, take up to `most` if they are free, and yield how many were taken."""
        if key is None:
            key = object()
        with self._changed:
            self._wait_for_turn(key, least)
            free = self.count - len(self._holders)
            extra_keys = [object() for _ in range(min(most, free) - 1)]
            keys = [key, *extra_keys]
            self._holders.update(keys)
            self.most_taken = max(self.most_taken, len(self._holders))
            self._changed.notify_all()
        try:
            yield len(keys)
        finally:
            with self._changed:
                self._holders -= Counter(keys)
                self._changed.notify_all()

    def take_all(self) -> contextlib.AbstractContextManager[int]:
        return self.take(least=self.count, most=self.count)

    def _wait_for_turn(self, key: object, least: int) -> None:
        ticket = object()
        self._waiting.append(ticket)
        while not self._may_enter(key, ticket, least) and not self._cancelled.is_set():
            self._changed.wait(POLL_SECONDS)
        self._waiting.remove(ticket)
        if self._cancelled.is_set():
            raise Cancelled

    def _may_enter(self, key: object, ticket: object, least: int) -> bool:
        if key in self._holders:
            return True
        return self._waiting[0] is ticket and len(self._holders) + least <= self.count


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with _handling(signal.SIGTERM, signal.default_int_handler):
        yield


@contextlib.contextmanager
def interrupted_once() -> Iterator[None]:
    """Raise KeyboardInterrupt at the first Ctrl-C or SIGTERM, and let any others pass.

    Changing handlers in the clean-up is too late: `timeout` sends its signal twice, within microseconds.
    """
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        if not is_interrupted:
            is_interrupted = True
            raise KeyboardInterrupt

    with contextlib.ExitStack() as handlers:
        handlers.enter_context(_handling(signal.SIGTERM, interrupt))
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is in a script's background job
            handlers.enter_context(_handling(signal.SIGINT, interrupt))
        yield


def ignoring(number: signal.Signals) -> contextlib.AbstractContextManager[None]:
    """Let a signal pass. Unlike SIG_IGN, this is not inherited by child processes."""
    return _handling(number, lambda *_: None)


@contextlib.contextmanager
def _handling(number: signal.Signals, handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
