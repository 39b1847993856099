"""What only Linux can do with processes, and the others go without."""

from __future__ import annotations


def adopt_orphans() -> None:
    """A `Group` keeps them instead."""


def reap() -> None:
    """Each `Group` waits for its own process, and there are no orphans."""


def seconds_without_a_core(pids: list[int]) -> float:
    return 0
