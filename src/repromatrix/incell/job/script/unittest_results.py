"""Listens to unittest's results, whichever runner a script uses, and reports each test as a case."""

from __future__ import annotations

import functools
import sys
import traceback
from typing import TYPE_CHECKING, Any, Callable

from ...wire import Finding, Outcome
from ..cases import Cases, repro_id
from ..ending import overrule
from ..exceptions import finding_for, gravest

if TYPE_CHECKING:
    from ...messages import Job


def listen_to_results(job: Job, unittest: Any) -> None:
    """Have each method of `unittest.TestResult` that `_Listener` also has call that first."""
    listener = _Listener(job)
    for name, heard in vars(_Listener).items():
        if not name.startswith("_"):
            plain = getattr(unittest.TestResult, name)
            setattr(unittest.TestResult, name, _also_calling(functools.partial(heard, listener), plain))


def _also_calling(heard: Callable[..., None], plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def method(result: object, *arguments: Any, **keywords: Any) -> Any:
        heard(*arguments, *keywords.values())
        return plain(result, *arguments, **keywords)

    return method


class _Listener:
    """Its public methods have unittest's names."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._cases = Cases(job)
        self._running: list[Any] = []  # a test may run others, which are its own business
        self._findings: list[Finding] = []
        self._log = ""

    def startTest(self, test: Any) -> None:
        self._running.append(test)
        if self._is_outermost():
            self._findings = []
            self._log = ""
            self._cases.start(self._id_of(test))

    def stopTest(self, test: Any) -> None:
        if self._is_outermost():
            if self._findings:  # otherwise the test stopped its runner
                self._cases.conclude(gravest(self._findings))
            self._cases.end(self._log)
        del self._running[-1:]

    def addSuccess(self, test: Any) -> None:
        self._add({"outcome": Outcome.PASS, "message": ""})

    def addError(self, test: Any, exception_info: Any) -> None:
        finding = self._failure(exception_info)
        self._add(finding)
        if not self._running and finding["outcome"] != Outcome.SKIP:  # in setUpClass, tearDownModule or the like
            overrule(self._job, finding)

    def addFailure(self, test: Any, exception_info: Any) -> None:
        self._add(self._failure(exception_info))

    def addSubTest(self, test: Any, subtest: Any, exception_info: Any) -> None:
        if exception_info is not None:
            self._add(self._failure(exception_info))

    def addSkip(self, test: Any, reason: str) -> None:
        self._add({"outcome": Outcome.SKIP, "message": str(reason)})

    def addExpectedFailure(self, test: Any, exception_info: Any) -> None:
        finding = self._failure(exception_info)
        if finding["outcome"] == Outcome.FAIL:
            finding["xfail"] = True
        self._add(finding)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._add({"outcome": Outcome.FAIL, "message": "Unexpected success"})

    def _is_outermost(self) -> bool:
        return len(self._running) == 1 and not Cases.any_is_open(besides=self._cases)

    def _add(self, finding: Finding) -> None:
        if self._is_outermost():
            self._findings.append(finding)

    def _failure(self, exception_info: Any) -> Finding:
        self._log += "".join(traceback.format_exception(*exception_info))
        return finding_for(exception_info[1])

    def _id_of(self, test: Any) -> str:
        """Return the id that pytest would give the test, in the script if that holds its class."""
        test_class = type(test)
        method = getattr(test, "_testMethodName", "runTest")
        script = self._job["paths"][0]
        for name, value in list(vars(sys.modules["__main__"]).items()):
            if value is test_class:
                return repro_id(self._job, script, f"{name}::{method}")
        if test_class.__module__.startswith(("unittest", "doctest")):  # many tests have such a class
            return repro_id(self._job, script, test.id())
        file = getattr(sys.modules.get(test_class.__module__), "__file__", None) or script
        return repro_id(self._job, file, f"{test_class.__name__}::{method}")
