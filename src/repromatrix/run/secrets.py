"""Which texts are secret in a run."""

from __future__ import annotations

import os
from collections.abc import Iterable

from repromatrix.backends import variables
from repromatrix.envs.uv import INDEX_VARIABLES
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.matrix.variables import variables_in
from repromatrix.util.text import URL_CREDENTIALS

HIDDEN = "***"


def secrets_of(settings: Settings, cells: Iterable[Cell]) -> dict[str, str]:
    """Return each secret value, with the text that stands for it."""
    passed = variables.passed(settings.passenv, os.environ)
    secrets = dict.fromkeys(passed.values(), HIDDEN)

    index_urls = [os.environ.get(name, "") for name in INDEX_VARIABLES]
    for url in [settings.torch_index or "", *index_urls]:
        for login in URL_CREDENTIALS.findall(url):
            password = login.rpartition(":")[2]
            secrets[password] = HIDDEN

    for cell in cells:
        for name in variables_in(" ".join(cell.declared.values())):
            secrets.setdefault(os.environ.get(name, ""), f"${{{name}}}")
    return secrets
