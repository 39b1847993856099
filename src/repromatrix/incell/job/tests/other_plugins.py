"""Keeps two common plugins from making every test slow. Neither change alters a verdict."""

from __future__ import annotations

import sys
from typing import Any

import pytest


class OtherPlugins:
    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self) -> None:
        """rerunfailures serves xdist's workers even if there are none, and a process with a thread cannot be forked."""
        rerunfailures: Any = sys.modules.get("pytest_rerunfailures")
        if rerunfailures:
            rerunfailures.HAS_PYTEST_HANDLECRASHITEM = False

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Some releases of hypothesis's plugin import it for their summary, even if no test has used it."""
        plugins = session.config.pluginmanager
        if "hypothesis" not in sys.modules and plugins.has_plugin("hypothesispytest"):
            plugins.unregister(name="hypothesispytest")
