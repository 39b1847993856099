"""Measures the time and the memory of a repro's own work, for `compare`.

Importing libraries and opening the GPU are left out. They cost seconds, and say nothing of the repro.
"""

from __future__ import annotations

import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from threading import get_ident
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ...channel import EventKind, emit
from ...evidence.modules import namespace_of
from ...system import inspection, processes
from ...wire import Work
from ...zygote.origins import is_library
from ..ending import gpu_fault, is_the_repro

if TYPE_CHECKING:
    from ...messages import Job


@contextlib.contextmanager
def measuring(job: Job, *, with_its_threads: bool = False) -> Iterator[None]:
    """Tell the supervisor what the block took, however it ends."""
    meter = _Meter()
    meter.start()
    try:
        yield
        if with_its_threads:
            threading._shutdown()  # type: ignore[attr-defined]  # what Python does next, as a script ends
    finally:
        if is_the_repro():
            gpu_fault(job)  # it waits for the work that is still queued
            emit(job, {"kind": EventKind.WORKED, "work": meter.stop()})


class _Meter:
    """Adds up the stretches between one pause and the next."""

    def __init__(self) -> None:
        self._thread = get_ident()
        self._is_running = False
        self._seconds = 0.0
        self._held = 0  # what the earlier stretches still hold
        self._peak = 0
        self._has_children = False
        self._is_watching_cuda = False

    def start(self) -> None:
        machinery: Any = sys.modules["_frozen_importlib"]
        machinery._find_and_load = self._pausing_for_libraries(machinery._find_and_load)
        self._watch_cuda()
        if cuda := _cuda_in_use():
            for device in _devices_in_use(cuda):
                cuda.reset_peak_memory_stats(device)
        self._gpu_before = _gpu_bytes("memory_allocated")
        self._resume()

    def stop(self) -> Work:
        self._pause()
        return {
            "seconds": self._seconds,
            "host_bytes": self._peak,
            "gpu_bytes": _gpu_bytes("max_memory_allocated") - self._gpu_before,
            "has_children": self._has_children or processes.has_children(),
        }

    def _resume(self) -> None:
        inspection.reset_peak_memory()
        self._held_before, _ = inspection.memory()
        self._children_before = inspection.use_of_children()
        self._is_running = True
        self._resumed_at = perf_counter()

    def _pause(self) -> None:
        self._seconds += perf_counter() - self._resumed_at
        self._is_running = False
        held, peak = inspection.memory()
        self._peak = max(self._peak, self._held + peak - self._held_before)
        self._held += held - self._held_before
        self._has_children |= inspection.use_of_children() != self._children_before

    def _may_pause(self) -> bool:
        return self._is_running and get_ident() == self._thread

    def _pausing_for_libraries(self, find_and_load: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
        def paused(name: str, import_: Any) -> Any:
            if name in sys.modules or not self._may_pause():
                return find_and_load(name, import_)
            self._pause()
            try:
                if _is_of_a_library(name):
                    return find_and_load(name, import_)
            finally:
                self._watch_cuda()
                self._resume()
            return find_and_load(name, import_)

        return paused

    def _watch_cuda(self) -> None:
        """Once torch is imported, pause for its first use of a GPU."""
        cuda = namespace_of("torch.cuda")
        if self._is_watching_cuda or "_lazy_init" not in cuda:
            return
        self._is_watching_cuda = True
        initialise = cuda["_lazy_init"]

        def paused() -> None:
            if cuda["is_initialized"]() or not self._may_pause():
                initialise()
                return
            self._pause()
            try:
                initialise()
                cuda["synchronize"]()  # only this makes the context
            finally:
                self._resume()

        cuda["_lazy_init"] = paused


def _is_of_a_library(module_name: str) -> bool:
    """What the repro's own modules do as they are imported is its work."""
    package = module_name.partition(".")[0]
    spec = namespace_of(package).get("__spec__") if package in sys.modules else importlib.util.find_spec(package)
    if spec is None:
        return True
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    return all(is_library(str(place)) for place in places)


def _cuda_in_use() -> Any:
    cuda: Any = sys.modules.get("torch.cuda")
    return cuda if cuda and cuda.is_initialized() else None


def _devices_in_use(cuda: Any) -> list[int]:
    return [device for device in range(cuda.device_count()) if cuda.max_memory_allocated(device)]


def _gpu_bytes(statistic: str) -> int:
    cuda = _cuda_in_use()
    if cuda is None:
        return 0
    return sum(getattr(cuda, statistic)(device) for device in _devices_in_use(cuda))
