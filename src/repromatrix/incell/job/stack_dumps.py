"""A job prints its stack when it crashes, and when the supervisor asks."""

import faulthandler
import signal

from ..channel import STDERR

STACK_SIGNAL = signal.SIGRTMIN + 7  # one that no repro is likely to use


def enable_stack_dumps(descriptor: int = STDERR) -> None:
    # These handlers are C code, so they answer even while the GIL is held.
    faulthandler.enable(descriptor)
    faulthandler.register(STACK_SIGNAL, descriptor)
