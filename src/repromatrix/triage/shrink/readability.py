"""Rules out, without running it, a candidate that is broken or that no longer reads like its author's."""

from __future__ import annotations

import ast
from collections import Counter

from repromatrix.util.python_names import bound_in, undefined_in


class Readability:
    def __init__(self, original: str, kept_lines: frozenset[str]) -> None:
        tree = ast.parse(original)
        self._kept_lines = kept_lines
        self._names = bound_in(tree)
        self._undefined = undefined_in(tree)  # such as those of `from x import *`
        self._constants = _constants(tree)
        self._imports = _imports(tree)

    def admits(self, candidate: str) -> bool:
        tree = ast.parse(candidate)
        return (
            bound_in(tree) <= self._names
            and undefined_in(tree) <= self._undefined
            and _constants(tree) <= self._constants
            and _imports(tree) <= self._imports
            and self._kept_lines <= {line.strip() for line in candidate.splitlines()}
        )


def _constants(tree: ast.AST) -> Counter[str]:
    return Counter(repr(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))


def _imports(tree: ast.AST) -> set[tuple[str, str | None]]:
    return {(node.name, node.asname) for node in ast.walk(tree) if isinstance(node, ast.alias)}
