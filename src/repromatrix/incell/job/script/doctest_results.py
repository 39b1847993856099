"""Fails a script whose doctests fail. `doctest.testmod()` only prints that, and most scripts ignore what it returns."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ...wire import Finding, Outcome
from ..cases import Cases
from ..ending import overrule
from ..exceptions import finding_for, shortened

if TYPE_CHECKING:
    from ...messages import Job


def listen_to_doctests(job: Job, doctest: Any) -> None:
    listener = _Listener(job)
    runner_class = doctest.DocTestRunner
    report_failure = runner_class.report_failure
    report_exception = runner_class.report_unexpected_exception

    @functools.wraps(report_failure)
    def on_failure(runner: object, out: object, test: object, example: Any, got: str) -> None:
        first_line = got.strip().partition("\n")[0]
        listener.report(test, example, {"outcome": Outcome.FAIL, "message": f"got {first_line or 'nothing'}"})
        report_failure(runner, out, test, example, got)

    @functools.wraps(report_exception)
    def on_exception(runner: object, out: object, test: object, example: Any, exc_info: Any) -> None:
        listener.report(test, example, finding_for(exc_info[1]))
        report_exception(runner, out, test, example, exc_info)

    runner_class.report_failure = on_failure
    runner_class.report_unexpected_exception = on_exception


class _Listener:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._lacks_gpu: object = None  # a docstring whose later examples cannot work either

    def report(self, test: object, example: Any, finding: Finding) -> None:
        if Cases.any_is_open():  # a test of pytest or unittest runs it, and that test decides
            return
        if test is self._lacks_gpu:
            return
        if finding.get("lacks_gpu"):
            self._lacks_gpu = test
        statement = example.source.partition("\n")[0]
        message = shortened(f"doctest `{statement}`: {finding['message']}")
        overrule(self._job, {**finding, "message": message})
