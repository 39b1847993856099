"""Which of its own tests a script calls. Python's C code keeps the count, so none of ours runs among the script's."""

from __future__ import annotations

import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from ...channel import EventKind, emit
from ...wire import OwnTests
from ..ending import is_the_repro
from ..named_tests import matches, named_tests

if TYPE_CHECKING:
    from ...messages import Job

_MONITORING_TOOL = 4  # an id that Python reserves for no kind of tool


class OwnTestWatcher:
    def __init__(self, job: Job, namespace: Mapping[str, object]) -> None:
        self._job = job
        self._namespace = namespace
        self._entered: dict[CodeType, int] = {}
        self._profiler: Any = None
        self._places_of_tests: set[tuple[str, str, int]] = set()

    def start(self, script: CodeType) -> None:
        patterns = ["test", *self._job["naming"]["functions"]]
        tests = [code for code in _nested_in(script) if matches(code.co_name, patterns)]
        self._places_of_tests = set(map(_place, tests))
        if not tests:
            return
        if sys.version_info >= (3, 12):
            monitoring = sys.monitoring
            monitoring.use_tool_id(_MONITORING_TOOL, "repromatrix")
            monitoring.register_callback(_MONITORING_TOOL, monitoring.events.PY_START, self._entered.__setitem__)
            for code in tests:
                monitoring.set_local_events(_MONITORING_TOOL, code, monitoring.events.PY_START)
        else:
            import _lsprof

            self._profiler = _lsprof.Profiler()
            self._profiler.enable(False, False)  # count neither callers nor built-in functions

    def report(self) -> None:
        if not is_the_repro():
            return
        entered = self._stop()
        tests = named_tests(self._namespace, self._job["naming"])
        # Tests that were generated or inherited share their code, so a call of it does not say which was called.
        sharers = Counter(_place(function.__code__) for function in tests.values())
        own_tests: OwnTests = {
            "called": [],
            "uncalled": [],
            "with_arguments": [],
            "has_unentered": not self._places_of_tests <= entered,
        }
        for name, function in tests.items():
            place = _place(function.__code__)
            if place in entered and sharers[place] == 1:
                own_tests["called"].append(name)
            else:
                own_tests["uncalled"].append(name)
            if _needs_arguments(function, is_method="::" in name):
                own_tests["with_arguments"].append(name)
        emit(self._job, {"kind": EventKind.OWN_TESTS_SEEN, "own_tests": own_tests})

    def running_at(self, error: BaseException) -> list[str]:
        """Return the tests that the exception passed through."""
        places = {_place(frame.f_code) for frame, _ in traceback.walk_tb(error.__traceback__)}
        tests = named_tests(self._namespace, self._job["naming"])
        return [name for name, function in tests.items() if _place(function.__code__) in places]

    def _stop(self) -> set[tuple[str, str, int]]:
        if self._profiler is None:
            return {_place(code) for code in self._entered}
        active_profiler: object = sys.getprofile()
        if id(active_profiler) == id(self._profiler):  # the script may have started one of its own
            self._profiler.disable()
        return {_place(entry.code) for entry in self._profiler.getstats() if isinstance(entry.code, CodeType)}


def _nested_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_in(constant)


def _place(code: CodeType) -> tuple[str, str, int]:
    """Return what identifies a function, even after torch.compile has rewritten its code."""
    return code.co_filename, code.co_name, code.co_firstlineno


def _needs_arguments(function: FunctionType, *, is_method: bool) -> bool:
    required = function.__code__.co_argcount - len(function.__defaults__ or ())
    return required > int(is_method)
