"""The names of environment variables, and `${VAR}` in a matrix's values."""

from __future__ import annotations

import re
from collections.abc import Mapping

from repromatrix.errors import CellUnavailable, InputError

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_IN_BRACES = re.compile(rf"\$\{{(?P<name>{_NAME.pattern})\}}")  # ${HOME}
_WITHOUT_BRACES = re.compile(r"\$(?P<name>[A-Za-z_]\w*)")  # $HOME


def variable_name(name: str) -> str:
    """Return the name, or raise InputError if no variable can have it."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not the name of an environment variable. Use letters, digits and '_'.")
    return name


def variables_in(text: str) -> list[str]:
    return _IN_BRACES.findall(text)


def expand_variables(text: str, environ: Mapping[str, str]) -> str:
    """Replace each `${VAR}`. A bare `$VAR` stays as it is."""
    for name in variables_in(text):
        if name not in environ:
            raise CellUnavailable(f"needs the variable {name}, which is not set")
    return _IN_BRACES.sub(lambda variable: environ[variable["name"]], text)


def check_variables(path: str) -> None:
    """Refuse a path with any other form than `${VAR}`, since that would be taken literally."""
    if bare := _WITHOUT_BRACES.search(path):
        raise InputError(f"{bare.group()} would not be expanded in {path!r}. Did you mean '${{{bare['name']}}}'?")
    if "${" in _IN_BRACES.sub(" ", path):
        raise InputError(f"{path!r} has a variable that cannot be expanded. The only form is ${{NAME}}.")
