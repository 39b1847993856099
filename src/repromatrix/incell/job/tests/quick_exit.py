"""Ending a forked test without torch's slow teardown.

All of the exit that concerns the test still happens, because a test may crash there: its exit handlers, the
destructors of its objects, and its native destructors.
"""

from __future__ import annotations

import atexit
import gc
import sys
import threading
from types import ModuleType
from typing import NoReturn

from ...system.processes.linux import libc
from ...zygote.origins import is_library


def skip_inherited_native_teardown() -> None:
    """End the process once the native exit handlers that are registered after this call have run."""
    # Handlers run newest first, so this one comes after the test's own and before torch's.
    register_handler = libc["__cxa_atexit"]
    register_handler(libc._exit, None, None)


def exit_quickly(inherited_modules: set[str]) -> NoReturn:
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _clear_user_modules(inherited_modules)
    gc.collect()
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            stream.flush()
    libc.exit(0)
    raise AssertionError("exit() returned")


def _clear_user_modules(inherited_modules: set[str]) -> None:
    added = [name for name in sys.modules if name not in inherited_modules]
    for name in added:
        module = sys.modules[name]
        if type(module) is not ModuleType:
            continue
        file = vars(module).get("__file__")
        if file and not is_library(file):
            vars(module).clear()
