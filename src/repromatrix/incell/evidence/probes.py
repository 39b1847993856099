"""Seeing os.stat, os.lstat and os.access, which raise no audit event."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .modules import namespace_of

if TYPE_CHECKING:
    OnProbe = Callable[[object, "int | None", bool], None]  # the path, its dir_fd, and whether the call succeeded

_CAPABILITIES = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids)
# Classes that keep their own references to the functions: pathlib's up to Python 3.10, and glob's in 3.13.
_HOLDERS = (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber"))


def watch_probes(on_probe: OnProbe) -> None:
    """Replace the functions in `os`. The import system calls those of `posix`, so its probes stay unseen."""
    for name in ("stat", "lstat", "access"):
        original = getattr(os, name)
        watched = _Watched(original, on_probe)
        setattr(os, name, watched)
        for capable_functions in _CAPABILITIES:
            if original in capable_functions:
                capable_functions.add(watched)
        for module, class_name in _HOLDERS:
            holder = namespace_of(module).get(class_name)
            if getattr(holder, name, None) is original:
                setattr(holder, name, watched)


class _Watched:
    """Stands in for a built-in function. A Python function would become a method in any class that holds it."""

    def __init__(self, function: Callable[..., Any], on_probe: OnProbe) -> None:
        self.__wrapped__ = function
        self.__name__ = self.__qualname__ = function.__name__
        self.__doc__ = function.__doc__
        self.__module__ = "os"  # where pickle finds it again
        self._on_probe = on_probe

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        answer = None
        try:
            answer = self.__wrapped__(*arguments, **keywords)
            return answer
        finally:
            path = arguments[0] if arguments else keywords.get("path")
            self._on_probe(path, keywords.get("dir_fd"), bool(answer))

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)
