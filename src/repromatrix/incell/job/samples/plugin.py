"""The plugin for a test that `compare` runs."""

from __future__ import annotations

import contextlib
import io
import sys
import warnings
from typing import TYPE_CHECKING, Any

import pytest

from ...wire import MEASURED_BY
from .work import measuring

if TYPE_CHECKING:
    from ...messages import Job
    from ..tests.basics import HookWrapper


class Sampler:
    """Measures the test's call. Unless something fails, the log holds only what the test printed or warned of."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._pytests_own = io.StringIO()
        self._is_needed = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            reporter._tw._file = self._pytests_own

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> HookWrapper:
        with measuring(self._job) if self._job["compared_by"] in MEASURED_BY else contextlib.nullcontext():
            yield

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        caught = warning_message
        sys.stderr.write(warnings.formatwarning(caught.message, caught.category, caught.filename, caught.lineno))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._is_needed = exitstatus != pytest.ExitCode.OK

    def pytest_unconfigure(self) -> None:
        if self._is_needed:
            sys.stdout.write(self._pytests_own.getvalue())
