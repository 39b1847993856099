"""Which texts are secret in a run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from repromatrix.backends import variables
from repromatrix.envs.uv import INDEX_VARIABLES
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.matrix.variables import variables_in
from repromatrix.results.secret_search import HIDDEN
from repromatrix.util.text import URL_CREDENTIALS

SHORTEST_TOKEN = 12

_BETWEEN_URL_PARTS = re.compile(r"[/?&=]")
_BETWEEN_WORDS = re.compile(r"[\s=]")


def secrets_of(settings: Settings, cells: Iterable[Cell]) -> dict[str, str]:
    """Return each secret value, with the text that stands for it."""
    passed = variables.passed(settings.passenv, os.environ)
    secrets = dict.fromkeys(passed.values(), HIDDEN)

    index_urls = [os.environ.get(name, "") for name in INDEX_VARIABLES]
    for url in [settings.torch_index or "", *index_urls]:
        for login in URL_CREDENTIALS.findall(url):
            password = login.rpartition(":")[2]
            secrets[password] = HIDDEN
        secrets |= dict.fromkeys(_tokens_in(url), HIDDEN)

    declared = "\n".join({value for cell in cells for value in cell.declared.values()})
    spelled_out = set(_BETWEEN_WORDS.split(declared))
    for name in sorted(set(variables_in(declared))):
        value = os.environ.get(name, "")
        # Where the matrix spells the value out for another cell, that cell must not read as if it had the variable.
        if value not in spelled_out:
            secrets.setdefault(value, f"${{{name}}}")
    return secrets


def _tokens_in(url: str) -> set[str]:
    """Return the parts of a URL's path that came from a variable. Some indexes take a token there."""
    long_parts = {part for part in _BETWEEN_URL_PARTS.split(url) if len(part) >= SHORTEST_TOKEN}
    return long_parts.intersection(os.environ.values())
