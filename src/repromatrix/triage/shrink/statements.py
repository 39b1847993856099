"""Candidates that each lack one statement, with all that cannot run without it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from repromatrix.util.python_names import bound_in, undefined_in


def without_each_group(source: str) -> Iterator[str]:
    """Yield the smallest first."""
    statements = ast.parse(source).body
    provided = [_provided_by(statement) for statement in statements]
    needed = [undefined_in(statement) for statement in statements]
    texts = [ast.unparse(statement) for statement in statements]
    candidates = set()
    for first in range(len(statements)):
        kept = _without(first, provided, needed)
        if kept:
            candidates.add("\n".join(texts[place] for place in kept))
    for candidate in sorted(candidates, key=lambda text: (len(text), text)):
        yield ast.unparse(ast.parse(candidate))


def _provided_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    return bound_in(statement)


def _without(first: int, provided: Sequence[set[str]], needed: Sequence[set[str]]) -> list[int]:
    every_name = set().union(*provided)
    kept = [place for place in range(len(provided)) if place != first]
    while True:
        lost = every_name.difference(*(provided[place] for place in kept))
        still_kept = [place for place in kept if not needed[place] & lost]
        if still_kept == kept:
            return kept
        kept = still_kept
