"""Whether anything has happened in a fork that a real import of torch could notice."""

from __future__ import annotations

import math
import os
import sys
import traceback
from collections.abc import Iterable

from .. import FOLDER
from . import origins
from .opening import opening_of

# Of what these do before a test's file is imported, torch notices only sys.path and the warning filters.
_TEST_RUNNER = ("_pytest", "pluggy", "iniconfig", "packaging", "pygments", "xdist", "execnet")


def first_action(loaded_files: Iterable[str]) -> str | None:
    """Return the place of some code that has run, and did more than a file's opening does.

    `loaded_files` are the files that have started to run since the fork. Those not on the stack have run to their end.
    """
    known_folders = _known_folders()
    reached = dict.fromkeys(loaded_files, math.inf)
    for frame, line in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if frame.f_code.co_name != "<module>" and not _is_known(file, known_folders):
            return _place(file, line)
        reached[file] = line

    for file, last_line in reached.items():
        if _is_known(file, known_folders):
            continue
        opening = opening_of(file)
        if opening.first_action == math.inf or last_line < opening.first_action:
            continue
        if opening.imports_torch and last_line != math.inf:  # as in `import torch; torch.ones(1)`
            continue
        return _place(file, opening.first_action)
    return None


def is_users_doing() -> bool:
    """Whether any code of the user's is among the callers."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return not all(map(origins.is_library, files))


def _known_folders() -> tuple[str, ...]:
    folders = [FOLDER]
    for package in _TEST_RUNNER:
        folders += origins.attributes(sys.modules.get(package)).get("__path__", [])
    return tuple(folder + os.sep for folder in folders)


def _is_known(file: str, known_folders: tuple[str, ...]) -> bool:
    return file.startswith(("<frozen", *known_folders)) or origins.is_standard(file)


def _place(file: str, line: float) -> str:
    name = os.path.basename(file)
    if name == "__init__.py":
        name = os.path.join(os.path.basename(os.path.dirname(file)), name)
    return f"{name}:{line}" if line else name
