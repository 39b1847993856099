"""The state of a process that an import could notice.

pytest's plugins and conftests do far more than an opening may, and mostly to pytest alone. So they are judged by what
they have changed, and not by their text.
"""

from __future__ import annotations

import builtins
import logging
import os
import random
import resource
import signal
import sys
from typing import Any

from .. import PACKAGE
from . import origins

# What pytest itself replaces, and torch's import does not call.
_REPLACED_BY_PYTEST = {
    ("pdb", "set_trace"),
    ("sys", "unraisablehook"),
    ("threading", "excepthook"),
    ("warnings", "_showwarnmsg_impl"),
}
_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC, resource.RLIMIT_STACK)


def _standard_functions() -> dict[tuple[str, str], object]:
    """Return the functions and classes of the standard modules that are loaded, by module and name."""
    functions = {}
    for module_name, module in list(sys.modules.items()):
        if origins.spec_of(module) is None or origins.is_installed(module):
            continue
        for name, value in origins.attributes(module).items():
            if callable(value) and (module_name, name) not in _REPLACED_BY_PYTEST:
                functions[module_name, name] = value
    return functions


class ProcessState:
    def __init__(self) -> None:
        self._functions = _standard_functions()
        self._loggers = list(logging.root.manager.loggerDict)
        self._settings = self._read_settings()

    def first_change(self) -> str | None:
        """Name something that has changed since this was made."""
        for name, value in self._read_settings().items():
            if value != self._settings[name]:
                return name
        for (module, name), function in self._functions.items():
            if origins.attributes(sys.modules.get(module)).get(name) is not function:
                return f"{module}.{name}"
        return None

    def _read_settings(self) -> dict[str, object]:
        loggers: list[Any] = [logging.root, *map(logging.root.manager.loggerDict.get, self._loggers)]
        return {
            "a variable": {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
            "sys.argv": list(sys.argv),
            "the working folder": os.getcwd(),
            "logging": [logging.root.manager.disable, *map(_describe_logger, loggers)],
            "the import hooks": _not_pytests([*sys.meta_path, *sys.path_hooks]),
            "the standard streams": [sys.stdout, sys.stderr],
            "the built-in names": set(vars(builtins)) - {"_"},
            "a signal handler": [signal.getsignal(number) for number in sorted(signal.valid_signals())],
            "the random state": random.getstate(),
            "the cores": os.sched_getaffinity(0),
            "a limit": [sys.getrecursionlimit(), *map(resource.getrlimit, _LIMITS)],
            "how libraries are loaded": sys.getdlopenflags(),
            "the tracer": [sys.gettrace(), sys.getprofile()],
        }


def _describe_logger(logger: object) -> object:
    if not isinstance(logger, logging.Logger):  # a placeholder for its children
        return None
    return logger.level, logger.propagate, logger.disabled, list(logger.filters), _not_pytests(logger.handlers)


def _not_pytests(objects: list[Any]) -> list[Any]:
    return [each for each in objects if not type(each).__module__.startswith(("_pytest.", PACKAGE))]
