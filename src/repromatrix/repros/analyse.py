"""What a repro's text says about it: whether it is a test file or a script. Nothing is run."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass

TEST_NAME = re.compile(r"test_.*\.py|.*_test\.py")
TEST_RUNNERS = re.compile(r"(pytest|unittest|absltest)\.main|(.*\.)?run_tests")
PYTEST_LAUNCH = re.compile(r"""\bpytest\.main\(|["']python3? -m pytest\b|["']-m["'],\s*["']pytest["']""")

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Shape:
    has_tests: bool  # worth asking pytest
    is_script: bool
    acts: bool  # as a script it would do something, so exit 0 would mean something
    imports: frozenset[str] = frozenset()  # dotted; `from a import b` gives both "a" and "a.b"
    has_main: bool = False
    launches_pytest: bool = False  # it has no tests of its own, and starts pytest


def shape_of(name: str, text: str) -> Shape:
    """A file may be both: neither its tests nor its main block may pass without running."""
    named_as_tests = bool(TEST_NAME.fullmatch(name))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # the cell's Python may be newer, and has the last word
        has_tests = bool(re.search(r"^\s*(async )?def test_", text, re.MULTILINE))
        return Shape(has_tests, not has_tests, acts=True)
    actions = [node for node in tree.body if _acts(node)]
    defines = any(isinstance(node, Function | ast.ClassDef) for node in tree.body)
    acts = bool(actions) or (not defines and bool(_imports(tree)))  # `import torch` alone is a repro
    tests = _tests(tree, "test" if named_as_tests else "test_")
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    runs_its_tests = bool(actions) and all(test.name in used and not _is_for_a_runner(test) for test in tests)
    has_main = any(_is_main_block(node) for node in actions)
    if _calls_a_runner(actions):
        has_tests, is_script = True, False
    elif not tests:
        has_tests = named_as_tests and (not actions or "pytest" in text or "import *" in text)
        is_script = not has_tests
    elif named_as_tests:
        has_tests = not (runs_its_tests and (not has_main or any(map(_takes_arguments, tests))))
        is_script = not has_tests
    else:
        has_tests = not runs_its_tests
        is_script = runs_its_tests or has_main
    launches_pytest = not tests and not named_as_tests and bool(PYTEST_LAUNCH.search(text))
    return Shape(has_tests, is_script, acts, _imports(tree), has_main, launches_pytest)


def _tests(tree: ast.Module, prefix: str) -> list[Function | ast.ClassDef]:
    found: list[Function | ast.ClassDef] = []
    nodes: list[ast.AST] = list(tree.body)
    for node in nodes:
        if isinstance(node, Function) and node.name.startswith(prefix):
            found.append(node)
        elif isinstance(node, ast.ClassDef):
            bases = [ast.unparse(base) for base in node.bases]
            has_methods = any(isinstance(one, Function) and one.name.startswith("test") for one in node.body)
            inherits_tests = prefix == "test" and bool(bases) and not any("Module" in base for base in bases)
            if _is_test_case(node) or (node.name.startswith("Test") and (has_methods or inherits_tests)):
                found.append(node)
        elif isinstance(node, ast.If | ast.Try | ast.With) and not _is_main_block(node):
            nodes.extend(ast.iter_child_nodes(node))
    return found


def _is_test_case(node: ast.ClassDef) -> bool:
    return any("TestCase" in ast.unparse(base) for base in node.bases)


def _is_for_a_runner(test: Function | ast.ClassDef) -> bool:
    marked = any("mark." in ast.unparse(decorator) for decorator in test.decorator_list)
    return marked or (isinstance(test, ast.ClassDef) and _is_test_case(test))


def _takes_arguments(test: Function | ast.ClassDef) -> bool:
    """Other than fixtures that every test file has."""
    required = [] if isinstance(test, ast.ClassDef) else test.args.args[: len(test.args.args) - len(test.args.defaults)]
    return any(argument.arg not in ("device", "tmp_path", "monkeypatch") for argument in required)


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)


def _calls_a_runner(actions: list[ast.stmt]) -> bool:
    calls = (node for action in actions for node in ast.walk(action) if isinstance(node, ast.Call))
    return any(TEST_RUNNERS.fullmatch(ast.unparse(call.func)) for call in calls)


def _acts(node: ast.stmt) -> bool:
    if isinstance(node, Function | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Pass):
        return False
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        return any(isinstance(inner, ast.Call | ast.BinOp | ast.Subscript) for inner in ast.walk(node))
    return True


def _imports(tree: ast.Module) -> frozenset[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update(f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)
            names.update([node.module] if node.module else [])
    return frozenset(names)
