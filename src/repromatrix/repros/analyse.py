"""The little that only a repro's text can say. What tests it has is for pytest to say, and what it does for python."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_PYTEST_LAUNCH = re.compile(r"""\bpytest\.main\(|["']python3? -m pytest\b|["']-m["'],\s*["']pytest["']""")


@dataclass(frozen=True)
class Shape:
    has_main: bool = False
    has_statements: bool = True  # besides imports, constants and definitions
    acts: bool = True  # as a script it would do something, so exit 0 would mean something
    imports: frozenset[str] = frozenset()  # dotted; `from a import b` gives both "a" and "a.b"
    launches_pytest: bool = False  # it has no tests of its own, and starts pytest


def shape_of(text: str) -> Shape:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # the cell's Python may be newer, and has the last word
        return Shape(has_main="__main__" in text)

    statements = list(_top_level(module))
    definitions = [statement for statement in statements if isinstance(statement, Definition)]
    imports = _imports(module)
    has_statements = any(_acts(statement) for statement in statements if not isinstance(statement, Definition))
    only_imports = bool(imports) and not definitions  # `import torch` alone is a repro
    has_tests = any(definition.name.lower().startswith("test") for definition in definitions)
    return Shape(
        has_main=_has_main(module),
        has_statements=has_statements,
        acts=has_statements or only_imports or any(map(_acts, definitions)),
        imports=imports,
        launches_pytest=not has_tests and bool(_PYTEST_LAUNCH.search(text)),
    )


def _top_level(block: ast.AST) -> Iterator[ast.AST]:
    """Yield a module's or a class's statements, with `if` and `try` replaced by their parts."""
    for part in ast.iter_child_nodes(block):
        if isinstance(part, ast.If | ast.Try | ast.ExceptHandler):
            yield from _top_level(part)
        else:
            yield part


def _acts(node: ast.AST) -> bool:
    if isinstance(node, Function):
        return bool(node.decorator_list)
    if isinstance(node, ast.ClassDef):
        return bool(node.decorator_list) or any(map(_acts, _top_level(node)))
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)  # a docstring
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) or not isinstance(node, ast.stmt):
        return any(isinstance(inner, ast.Call) for inner in _outside_functions(node))
    return not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)


def _has_main(module: ast.Module) -> bool:
    """Whether the file asks if it was started as a script."""
    for node in ast.walk(module):
        if isinstance(node, ast.Compare | ast.Match):
            constants = [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant)]
            if "__main__" in constants:
                return True
    return False


def _outside_functions(top: ast.AST) -> Iterator[ast.AST]:
    nodes = [top]
    while nodes:
        node = nodes.pop()
        yield node
        if not isinstance(node, Function | ast.Lambda):
            nodes.extend(ast.iter_child_nodes(node))


def _imports(module: ast.Module) -> frozenset[str]:
    names: set[str] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.name for alias in node.names)
    return frozenset(names)
