"""Sharing the host among cells."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from repromatrix.errors import Cancelled

WIND_DOWN_SECONDS = 5
Item = TypeVar("Item")


def cores() -> int:
    """Those that this process may use: a container's quota counts."""
    count = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as limit:  # noqa: PTH123
        quota, period = map(int, limit.read().split())
        return max(1, min(count, quota // period))
    return count


def start_workers(work: Callable[[Item], None], items: Iterable[Item], count: int) -> Workers:
    waiting, workers = deque(items), Workers()

    def drain() -> None:
        while not workers.errors:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException as error:
                workers.errors.append(error)

    # Daemons, unlike a ThreadPoolExecutor's: one that is stuck in a pull must not hold up Ctrl-C.
    workers.threads = [threading.Thread(target=drain, daemon=True) for _ in range(min(count, len(waiting)))]
    for thread in workers.threads:
        thread.start()
    return workers


class Workers:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self.errors: list[BaseException] = []

    def join(self) -> None:
        for thread in self.threads:
            thread.join()
        if self.errors:
            raise self.errors[0]

    def wind_down(self) -> None:
        """After they were cancelled: waits a little, and never for one that is stuck."""
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in self.threads:
            thread.join(max(0.0, deadline - time.monotonic()))


class Slots:
    """At most `count` holders at once, served in order. Holders that give the same key count as one."""

    def __init__(self, count: int, cancelled: threading.Event) -> None:
        self.count = count
        self._cancelled = cancelled
        self._holders: Counter[object] = Counter()
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def take(self, key: object = None, most: int = 1) -> Iterator[int]:
        """Waits for one, and takes up to `most` if they are free. Yields how many it took."""
        ticket = object()
        keys = [ticket if key is None else key]
        with self._changed:
            self._waiting.append(ticket)
            while keys[0] not in self._holders and (self._waiting[0] is not ticket or len(self._holders) >= self.count):
                if self._cancelled.is_set():
                    break
                self._changed.wait(0.1)
            self._waiting.remove(ticket)
            if self._cancelled.is_set():
                raise Cancelled
            keys += [object() for _ in range(min(most, self.count - len(self._holders)) - 1)]
            self._holders.update(keys)
            self._changed.notify_all()
        try:
            yield len(keys)
        finally:
            with self._changed:
                self._holders -= Counter(keys)
                self._changed.notify_all()
