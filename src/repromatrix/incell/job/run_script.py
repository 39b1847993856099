"""Runs a script as `python FILE` would, down to the interpreter's full exit, where some bugs first show."""

from __future__ import annotations

import builtins
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from ..channel import EventKind, emit
from .exceptions import finding_for
from .shadows import forget_modules_shadowed_by

if TYPE_CHECKING:
    from ..messages import Job
    from ..zygote.preload import Preloaded


def run_script(job: Job, preloaded: Preloaded | None) -> NoReturn:
    path = job["paths"][0]
    script_folder = os.path.dirname(os.path.realpath(path))
    script = _install_main_module(path)
    sys.argv[:] = [path]
    sys.path.insert(0, script_folder)
    if preloaded:
        preloaded.refuse_shadows()
    else:
        forget_modules_shadowed_by(script_folder)

    pid = os.getpid()
    try:
        # These stay in this function, because the traceback leaves out exactly one frame of ours.
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, vars(script))
    except SystemExit:
        raise
    except BaseException as error:
        if os.getpid() == pid:  # not in a fork that the script made
            emit(job, {"kind": EventKind.CONCLUDED, "finding": finding_for(error)})
        _print_without_our_frame(error)
        sys.exit(1)
    sys.exit(0)


def _install_main_module(path: str) -> ModuleType:
    script = ModuleType("__main__")
    vars(script).update(
        __file__=path,
        __cached__=None,
        __builtins__=builtins,
        __annotations__={},
        __loader__=SourceFileLoader("__main__", path),
    )
    sys.modules["__main__"] = script
    if "__mp_main__" in sys.modules:  # multiprocessing's alias of it
        sys.modules["__mp_main__"] = script
    return script


def _print_without_our_frame(error: BaseException) -> None:
    frames = error.__traceback__
    if frames is not None:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
