"""What a module holds that is named as a test. Whether it is one is for pytest to say."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase
from types import FunctionType
from typing import Any

from ..wire import Naming
from ..zygote.origins import is_library

_MOST_WRAPPERS = 20


def matches(name: str, patterns: list[str]) -> bool:
    """Whether a name fits `python_functions` or `python_classes`, whose entries are prefixes or globs."""
    return any(name.startswith(pattern) or fnmatchcase(name, pattern) for pattern in patterns)


def named_tests(
    namespace: Mapping[str, object], naming: Naming, *, in_any_class: bool = False
) -> dict[str, FunctionType]:
    """Return the user's functions and methods that have a test's name, under names such as "Class::method"."""
    tests = {}
    for name, value in list(namespace.items()):
        # Not isinstance, which asks a lazy module or a proxy for its __class__.
        if not issubclass(type(value), type):
            function = _users_function(value) if matches(name, naming["functions"]) else None
            if function:
                tests[name] = function
        elif in_any_class or _is_test_case(value) or matches(name, naming["classes"]):
            for method_name, method in _test_methods(value, naming).items():
                tests[f"{name}::{method_name}"] = method
            for inner_name, method in named_tests(_inner_classes(value), naming, in_any_class=in_any_class).items():
                tests[f"{name}::{inner_name}"] = method
    return tests


def _inner_classes(outer: Any) -> dict[str, type]:
    """Return the classes that are defined in its body. Following any other could lead in a circle."""
    classes = {name: value for name, value in vars(outer).items() if issubclass(type(value), type)}
    return {name: inner for name, inner in classes.items() if inner.__qualname__ == f"{outer.__qualname__}.{name}"}


def _is_test_case(test_class: Any) -> bool:
    unittest = sys.modules.get("unittest")
    return unittest is not None and issubclass(test_class, unittest.TestCase)


def _test_methods(test_class: Any, naming: Naming) -> dict[str, FunctionType]:
    patterns = ["test"] if _is_test_case(test_class) else naming["functions"]
    methods = {}
    for base in reversed(test_class.__mro__):
        for name, value in vars(base).items():
            function = _users_function(value) if matches(name, patterns) else None
            if function:
                methods[name] = function
    return methods


def _users_function(value: object) -> FunctionType | None:
    """Return the innermost function of the user's, under any decorators, staticmethod or functools.partial."""
    function = None
    for _ in range(_MOST_WRAPPERS):
        if type(value) is FunctionType and not is_library(value.__code__.co_filename):
            function = value
        value = _wrapped_by(value)
        if value is None:
            break
    return function


def _wrapped_by(value: object) -> object:
    for attribute in ("__wrapped__", "__func__", "func"):
        try:
            return object.__getattribute__(value, attribute)
        except AttributeError:
            continue
    return None
