"""A file's opening: its first statements, as far as they neither change the process nor look at it.

Those are imports, constants, definitions of functions and additions to sys.path. Whatever is not known to be
harmless ends the opening.
"""

from __future__ import annotations

import ast
import math
import warnings
from typing import NamedTuple

from ..job.shadows import top_level

_PLAIN_STATEMENTS = (ast.Import, ast.ImportFrom, ast.Expr, ast.Assign, ast.If, ast.Try, ast.Pass)
_PLAIN_VALUES = (ast.Constant, ast.Name, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.UnaryOp, ast.unaryop)
_PLAIN_PARTS = (ast.alias, ast.keyword, ast.ExceptHandler, ast.expr_context)
_CALLED_UNASKED = ("pytest_", "__")  # hooks, and a module's __getattr__
_PYTEST_DECLARATIONS = ("pytest.fixture", "pytest.mark.", "pytest.param", "pytest.importorskip")
_PATH_FUNCTIONS = ("str", "Path", "resolve", "absolute", "abspath", "realpath", "dirname", "join", "getcwd")


class Opening(NamedTuple):
    first_action: float  # the line of the statement that ends it; infinite if none does
    imports_torch: bool


def opening_of(path: str) -> Opening:
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the real compilation has given them
            statements = ast.parse(file.read()).body
    except (OSError, SyntaxError, ValueError):  # native code, or code that has no source
        return Opening(first_action=0, imports_torch=False)

    imports_torch = False
    for statement in statements:
        if not _is_inert(statement):
            return Opening(statement.lineno, imports_torch)
        imports_torch = imports_torch or _imports_torch(statement)
    return Opening(math.inf, imports_torch)


def seems_to_import_torch(path: str) -> bool:
    """A guess that decides only the speed: a file that is wrongly judged imports torch for real."""
    try:
        with open(path, "rb") as file:
            return any(b"import" in line and b"torch" in line for line in file)
    except OSError:  # the job will report it
        return False


def _imports_torch(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Assign, ast.Expr)) and isinstance(statement.value, ast.Call):
        call = statement.value
        is_importorskip = _dotted_name(call.func) == "pytest.importorskip"
        return is_importorskip and any(getattr(argument, "value", None) == "torch" for argument in call.args)
    if isinstance(statement, ast.Import):
        return any(top_level(alias.name) == "torch" for alias in statement.names)
    if isinstance(statement, ast.ImportFrom) and not statement.level:
        return top_level(statement.module or "") == "torch"
    return False


def _is_inert(node: ast.AST) -> bool:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
        return (
            not node.name.startswith(_CALLED_UNASKED)
            and all(map(_is_pytest_declaration, node.decorator_list))
            and all(map(_is_inert, defaults))
        )
    if isinstance(node, (*_PLAIN_STATEMENTS, *_PLAIN_VALUES, *_PLAIN_PARTS)):
        return all(map(_is_inert, ast.iter_child_nodes(node)))
    return _is_pytest_declaration(node) or _extends_sys_path(node)


def _extends_sys_path(node: ast.AST) -> bool:
    """Whether it is such as `sys.path.append(str(Path(__file__).parent))`. The new folder is checked for shadows."""
    if not isinstance(node, ast.Call) or _dotted_name(node.func) not in ("sys.path.append", "sys.path.insert"):
        return False
    _, *inner_calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
    return all(_dotted_name(call.func).rpartition(".")[2] in _PATH_FUNCTIONS for call in inner_calls)


def _is_pytest_declaration(node: ast.AST) -> bool:
    """Whether it is such as `pytest.fixture` or `pytest.mark.parametrize("n", [1, 2])`."""
    if isinstance(node, ast.Call):
        return _is_pytest_declaration(node.func) and all(map(_is_inert, [*node.args, *node.keywords]))
    return _dotted_name(node).startswith(_PYTEST_DECLARATIONS)


def _dotted_name(node: ast.AST) -> str:
    """Return "os.path.join" for that expression. Any part that is no name is left empty."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
