"""How much of the host a run's cells may use at once."""

from __future__ import annotations

import contextlib
import logging
import threading

from repromatrix.envs.base import TORCH_BYTES
from repromatrix.matrix.cell import Cell
from repromatrix.stack import builds
from repromatrix.util.threads import Slots, cores

log = logging.getLogger(__name__)

MOST_DEFAULT_JOBS = 8  # beyond this, cores go to each repro's threads
INSTALLS_AT_ONCE = 2


class Capacity:
    def __init__(self, jobs: int | None, cache_limit: int, cancelled: threading.Event) -> None:
        jobs = jobs or min(cores(), MOST_DEFAULT_JOBS)
        self.threads_per_repro = max(1, cores() // jobs)
        self.repros = Slots(jobs, cancelled)
        self.installs = Slots(INSTALLS_AT_ONCE, cancelled)
        self._torches = Slots(max(1, cache_limit // TORCH_BYTES), cancelled)
        log.debug("repros at once: %d; threads for each: %d", jobs, self.threads_per_repro)

    def room_in_cache(self, cell: Cell) -> contextlib.AbstractContextManager[object]:
        """Wait until the cache can hold the cell's torch beside those in use. Cells with one torch share a place."""
        if not builds.installs_torch(cell):
            return contextlib.nullcontext()
        return self._torches.take(key=torch_build_of(cell))


def torch_build_of(cell: Cell) -> tuple[str, str]:
    return cell.get("torch") or "", builds.build_tag(cell) or ""
