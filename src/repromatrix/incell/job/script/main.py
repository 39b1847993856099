"""Runs a script as `python FILE` would, down to the interpreter's full exit, where some bugs first show."""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from ...wire import MEASURED_BY, Finding, Outcome
from ..ending import conclude
from ..exceptions import finding_for, finding_for_exit
from ..shadows import forget_modules_shadowed_by
from .handover import watch_for_test_runners
from .own_tests import OwnTestWatcher

if TYPE_CHECKING:
    from ...messages import Job
    from ...zygote.preload import Preloaded


def run_script(job: Job, preloaded: Preloaded | None) -> NoReturn:
    path = job["paths"][0]
    script_folder = os.path.dirname(os.path.realpath(path))
    script = _install_main_module(path)
    sys.argv[:] = [path]
    sys.path.insert(0, script_folder)
    if job["wants_pytest"]:
        sys.path.extend(job["spare_pytest"])
    if preloaded:
        preloaded.refuse_shadows()
    else:
        forget_modules_shadowed_by(script_folder)

    watch_for_test_runners(job, preloaded)
    own_tests = OwnTestWatcher(job, vars(script))
    try:
        # These stay in this function, because the traceback leaves out exactly one frame of ours.
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        own_tests.start(code)
        with _measured_if_asked(job):
            exec(code, vars(script))
    except SystemExit as request:
        own_tests.report()
        if isinstance(request.code, str):
            conclude(job, finding_for_exit(request.code))
        raise
    except BaseException as error:
        own_tests.report()
        conclude(job, {**_finding_for_script(error), "raised_in": own_tests.running_at(error)})
        _print_without_our_frame(error)
        sys.exit(1)
    own_tests.report()
    sys.exit(0)


def _measured_if_asked(job: Job) -> contextlib.AbstractContextManager[None]:
    if job["compared_by"] not in MEASURED_BY:
        return contextlib.nullcontext()
    from ..samples.work import measuring

    return measuring(job, with_its_threads=True)


def _finding_for_script(error: BaseException) -> Finding:
    """A file of tests may skip itself as it is imported, with `pytest.importorskip` or `unittest.SkipTest`."""
    classes = {base.__name__ for base in type(error).__mro__}
    if classes & {"Skipped", "SkipTest"}:
        return {"outcome": Outcome.SKIP, "message": str(error)}
    return finding_for(error)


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
