"""Candidates that each lack one statement, with all that cannot run without it."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from repromatrix.util.python_names import bound_in, undefined_in


def without_each_group(source: str) -> list[str]:
    """Return the smallest first. A group is at the top of the file, or of a function or a main block."""
    tree = ast.parse(source)
    candidates = set()
    for holder in [tree, *(each for each in tree.body if isinstance(each, ast.FunctionDef | ast.If))]:
        statements = holder.body
        provided = [_provided_by(statement) for statement in statements]
        needed = [undefined_in(statement) for statement in statements]
        for first in range(len(statements)):
            holder.body = [statements[place] for place in _without(first, provided, needed)]
            if holder.body:
                candidates.add(ast.unparse(tree))
        holder.body = statements
    return sorted(candidates, key=lambda text: (len(text), text))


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
