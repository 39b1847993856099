"""Which process started which."""

from __future__ import annotations

from collections.abc import Container


class Family:
    """The live processes at one moment."""

    def __init__(self) -> None:
        self._children: dict[int, list[int]] = {}

    def add(self, pid: int, parent: int) -> None:
        self._children.setdefault(parent, []).append(pid)

    def children_of(self, pid: int) -> list[int]:
        return self._children.get(pid, [])

    def below(self, pid: int, spare: Container[int] = ()) -> list[int]:
        """Return a process's descendants, leaving out the children in `spare` and all that is below them."""
        descendants = [child for child in self.children_of(pid) if child not in spare]
        for descendant in descendants:  # the list grows as it is walked
            descendants.extend(self.children_of(descendant))
        return descendants
