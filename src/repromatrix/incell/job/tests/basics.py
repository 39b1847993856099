"""The pytest plugin that every session gets: the `needs` marker and the `device` fixture."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from ..cases import repro_id

if TYPE_CHECKING:
    from ...messages import Job

    # The older style of wrapper, which every pytest that a cell may have understands.
    HookWrapper = Generator[None, Any, None]

HAS_PATHLIB_HOOKS = int(pytest.__version__.partition(".")[0]) >= 7


class Basics:
    def __init__(self, job: Job) -> None:
        self._job = job

    @pytest.fixture
    def device(self) -> str:
        return "cuda" if self._job["gpus"] else "cpu"

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "needs(*conditions, packages=()): what the observed stack must have")


def path_of(node: Any) -> str:
    return str(node.path if HAS_PATHLIB_HOOKS else node.fspath)


def id_of(job: Job, node: pytest.Item | pytest.Collector) -> str:
    return repro_id(job, path_of(node), node.nodeid.partition("::")[2])


def needs_of(item: pytest.Item) -> list[str]:
    """Return the conditions of all a test's `needs` marks."""
    conditions = []
    for mark in item.iter_markers("needs"):
        keywords = dict(mark.kwargs)
        packages = keywords.pop("packages", [])
        if isinstance(packages, str):
            packages = [packages]
        conditions += [str(condition) for condition in mark.args]
        conditions += [f"packages.{name}" for name in packages]
        conditions += [f"{name}={value}" for name, value in keywords.items()]
    return conditions
