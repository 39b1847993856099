"""Does one job, in a process of its own: a fork of the zygote, or a new interpreter."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import faulthandler
import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from ..channel import Message, emit
from ..probe.gpu_use import uses_gpu
from ..workspace import modules_in
from . import exceptions as failures

if TYPE_CHECKING:
    from ..zygote.preload import Preloaded

STACK_SIGNAL = signal.SIGRTMIN + 7  # one that no repro is likely to use


def main(job_file: str) -> None:
    run(read_job(job_file), None)


def read_job(job_file: str) -> Message:
    with open(job_file) as file:
        job: Message = json.load(file)
    return job


def run(job: Message, preloaded: Preloaded | None) -> NoReturn:
    def abandon_fork(reason: str) -> NoReturn:
        emit(job, "refresh", reason=reason)
        os._exit(0)

    emit(job, "began")
    tempfile.tempdir = None
    enable_stack_dumps()
    if job["gpus"]:
        atexit.register(_report_gpu_use, job)
    if preloaded:
        preloaded.watch(abandon_fork)
    if job["kind"] == "probe":
        _probe(job)
    if job["kind"] == "script":
        _run_script(job, preloaded)
    if preloaded:
        preloaded.show_pytest()
    sys.path.extend(job["spare_pytest"])
    from . import run_pytest as testing

    testing.run(job, preloaded)


def enable_stack_dumps() -> None:
    """These handlers are C code, so they answer even while the GIL is held."""
    faulthandler.enable(2)
    faulthandler.register(STACK_SIGNAL, 2)


@contextlib.contextmanager
def lent_packages(folders: list[str]) -> Iterator[None]:
    sys.path.extend(folders)
    yield
    for folder in folders:
        sys.path.remove(folder)


def _report_gpu_use(job: Message) -> None:
    if uses_gpu(os.getpid()):
        emit(job, "gpu")


def _probe(job: Message) -> NoReturn:
    from ..probe.main import observe

    with contextlib.suppress(Exception):  # `observe` meets the same exception, and explains it
        import torch  # noqa: F401  # first, so that nothing the probe loads counts as coming before it
    emit(job, "observation", stack=observe(job["gpus"], job["vendor"]), prefixes=[sys.prefix, sys.base_prefix])
    os._exit(0)


def _forget_shadowed_modules(folder: str) -> None:
    """A json.py beside the script would win under plain `python`, which has not imported json by then."""
    shadowed = set(modules_in(folder, sys.modules)) - {"__main__", *sys.builtin_module_names}
    for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
        del sys.modules[name]


def _run_script(job: Message, preloaded: Preloaded | None) -> NoReturn:
    """As `python FILE` would, down to the interpreter's full exit, where some bugs first show."""
    path = job["paths"][0]
    script = ModuleType("__main__")
    vars(script).update(__file__=path, __cached__=None, __builtins__=builtins, __annotations__={})
    script.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"] = script
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = script
    sys.argv[:] = [path]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    if preloaded:
        preloaded.refuse_shadows()
    else:
        _forget_shadowed_modules(sys.path[0])
    pid = os.getpid()
    try:
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
        exec(code, vars(script))
    except SystemExit:
        raise
    except BaseException as error:
        if os.getpid() == pid:
            emit(job, "finding", **failures.judge(error))
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        sys.exit(1)
    sys.exit(0)
