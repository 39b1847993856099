"""`${VAR}` in a matrix's values."""

from __future__ import annotations

import re
from collections.abc import Mapping

from repromatrix.errors import CellUnavailable, InputError

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_WITHOUT_BRACES = re.compile(r"\$([A-Za-z_]\w*)")


def variables_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def expand_variables(text: str, environ: Mapping[str, str]) -> str:
    """Replace each `${VAR}`. A bare `$VAR` stays as it is."""
    for name in variables_in(text):
        if name not in environ:
            raise CellUnavailable(f"needs the variable {name}, which is not set")
    return _VARIABLE.sub(lambda found: environ[found[1]], text)


def check_variables(path: str) -> None:
    """Refuse a path with any other form than `${VAR}`, since that would be taken literally."""
    if bare := _WITHOUT_BRACES.search(path):
        raise InputError(f"{bare[0]} would not be expanded in {path!r}. Did you mean '${{{bare[1]}}}'?")
    if "${" in _VARIABLE.sub(" ", path):
        raise InputError(f"{path!r} has a variable that cannot be expanded. The only form is ${{NAME}}.")
