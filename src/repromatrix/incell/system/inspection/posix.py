"""With no /proc and no real-time signals, as on macOS."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys

STDERR = 2
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_STACK_SIGNAL = signal.SIGURG  # which is otherwise ignored


def enable_stack_dumps(descriptor: int = STDERR, on_signal: int = _STACK_SIGNAL) -> None:
    """Print the stack in a crash, and when the supervisor asks."""
    # These handlers are C code, so they answer even while the GIL is held.
    faulthandler.enable(descriptor)
    faulthandler.register(on_signal, descriptor)


def request_stack(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, _STACK_SIGNAL)


def reset_peak_memory() -> None:
    """It cannot be, so `memory` gives the peak for both, and only a rise above an earlier one counts."""


def memory() -> tuple[int, int]:
    import resource  # only `compare` needs it, and each job would pay for it

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
    return peak, peak


def use_of_children() -> object:
    """Return something that differs once another child has run."""
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN)


def uses_gpu(pid: int) -> bool:
    return False
