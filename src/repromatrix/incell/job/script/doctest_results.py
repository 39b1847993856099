"""Fails a script whose doctests fail. `doctest.testmod()` only prints that, and most scripts ignore what it returns."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ...wire import Outcome
from ..cases import Cases
from ..ending import overrule

if TYPE_CHECKING:
    from ...messages import Job


def listen_to_doctests(job: Job, doctest: Any) -> None:
    plain_run = doctest.DocTestRunner.run

    @functools.wraps(plain_run)
    def run(runner: object, test: Any, *arguments: Any, **keywords: Any) -> Any:
        results = plain_run(runner, test, *arguments, **keywords)
        if results.failed and not Cases.any_is_open():  # under pytest or unittest, the test has its own result
            overrule(job, {"outcome": Outcome.FAIL, "message": f"a doctest of {test.name} failed"})
        return results

    doctest.DocTestRunner.run = run
