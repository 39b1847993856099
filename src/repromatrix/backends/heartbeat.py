"""Signs of life from work that may take many minutes, such as building or pulling an image."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from repromatrix.backends.protocol import Say

BEAT_SECONDS = 20


@contextlib.contextmanager
def heartbeat(say: Say, activity: str, latest: Callable[[], str] = str) -> Iterator[None]:
    """Until the block ends, say now and then how long it has taken, and what `latest` returns."""
    started_at = time.monotonic()
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(BEAT_SECONDS):
            elapsed = timedelta(seconds=round(time.monotonic() - started_at))
            line = f"still {activity} after {elapsed}"
            if detail := latest():
                line += f": {detail}"
            say(line)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
