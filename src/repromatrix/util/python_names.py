"""The names that a piece of Python binds and uses, whatever their scopes."""

from __future__ import annotations

import ast
import builtins

_ALWAYS_THERE = frozenset({*dir(builtins), "__file__"})


def bound_in(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(name := getattr(node, "name", None), str):  # a function, a class, a handler or a pattern
            names.add(name)
    return names


def used_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def undefined_in(tree: ast.AST) -> set[str]:
    return used_in(tree) - bound_in(tree) - _ALWAYS_THERE
