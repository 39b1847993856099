"""Lets pytest import a script, to get at the tests that the script never called."""

from __future__ import annotations

import os
import sys
import unittest
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ...messages import Job
    from .basics import HookWrapper


class ImportsScript:
    def __init__(self, job: Job) -> None:
        self._job = job

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> HookWrapper:
        """Give it the arguments and the path that it had as a script, and keep it from starting a second runner."""
        if not self._job["is_script"]:
            yield
            return
        paths = self._job["paths"]  # several, in a session of a whole suite
        sys.argv[:] = paths[:1]
        sys.path.extend(dict.fromkeys(map(os.path.dirname, paths)))
        runners = pytest.main, unittest.main
        pytest.main = unittest.main = _do_nothing  # type: ignore[assignment]
        yield
        pytest.main, unittest.main = runners


def _do_nothing(*arguments: object, **keywords: object) -> int:
    return 0
