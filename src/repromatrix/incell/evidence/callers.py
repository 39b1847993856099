"""On whose behalf a file is looked at."""

from __future__ import annotations

import sys

from .. import PACKAGE

# Each is a module or a package, with a final dot. These look at files on behalf of their callers.
_GO_BETWEENS = (
    "os.",
    "genericpath.",
    "posixpath.",
    "ntpath.",
    "pathlib.",
    "glob.",
    "contextlib.",
    "py.",
    "_pytest._py.",
)
# These list whole folders, and look at each entry, to find the few files that they then open.
_SEARCHERS = (
    *("_frozen_importlib_external.", "importlib._bootstrap_external."),
    *("importlib.metadata.", "importlib_metadata.", "pkg_resources."),
    *("_pytest.", f"{PACKAGE}."),
)
_OWN_MODULES = f"{__package__}."


def is_called_by_searcher() -> bool:
    frame = sys._getframe().f_back
    while frame is not None:
        module = f"{frame.f_globals.get('__name__')}."
        if not module.startswith(_GO_BETWEENS) and not module.startswith(_OWN_MODULES):
            return module.startswith(_SEARCHERS)
        frame = frame.f_back
    return False
