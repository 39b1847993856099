"""The parts of a process's state that importing torch would notice."""

from __future__ import annotations

import ctypes
import os
import resource
import sys

from ..processes import libc

TEST_RUNNER_VARIABLES = (b"PYTEST_", b"COV_CORE_", b"LINES=", b"COLUMNS=")  # readline sets the last two
LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_NPROC, resource.RLIMIT_STACK)


def process_state() -> dict[str, object]:
    """Return each part under the name that a message gives it."""
    return {
        "the environment": _variables(),
        "the dlopen flags": sys.getdlopenflags(),
        "the CPU affinity": os.sched_getaffinity(0),
        "resource limits": [resource.getrlimit(limit) for limit in LIMITS],
    }


def _variables() -> set[bytes]:
    """Return each NAME=value. They are read from libc, so that os.putenv and native code are seen too."""
    table = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    variables: set[bytes] = set()
    index = 0
    while table and table[index]:
        variable = table[index]
        if not variable.startswith(TEST_RUNNER_VARIABLES):
            variables.add(variable)
        index += 1
    return variables
