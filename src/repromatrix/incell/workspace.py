"""What every process of a cell starts with: its home, its Python, its programs and its variables."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from .system import layout
from .wire import Setup

_APPTAINER_LIBRARIES = "/.singularity.d/libs"  # where --nv and --rocm put the host's driver libraries


class Workspace(NamedTuple):
    python: str
    environ: dict[str, str]


def make_workspace(scratch: str, setup: Setup) -> Workspace:
    site_folders = setup["site_folders"]
    home = os.path.join(scratch, "home")
    os.mkdir(home)

    environ = {**os.environ, **dict.fromkeys(layout.HOME_VARIABLES, home), **setup["environ"]}
    for name in setup["unset"]:
        environ.pop(name, None)
    _keep_apptainer_libraries(environ)

    if setup["own_python"]:
        python = layout.make_python(scratch, site_folders)
    else:
        python = sys.executable
        prepend(environ, "PYTHONPATH", site_folders)

    programs = layout.make_programs(scratch, python, site_folders)
    prepend(environ, "PATH", [os.path.dirname(python), *programs])
    return Workspace(python, environ)


def prepend(environ: dict[str, str], name: str, folders: list[str]) -> None:
    """Put folders at the head of a variable such as PATH."""
    if not folders:
        return
    entries = [*folders, environ.get(name, "")]
    environ[name] = os.pathsep.join(entry for entry in entries if entry)


def _keep_apptainer_libraries(environ: dict[str, str]) -> None:
    """Under Apptainer only LD_LIBRARY_PATH leads to libcuda, so a cell's own value must not take its place."""
    if _APPTAINER_LIBRARIES not in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep):
        return
    chosen = environ.get("LD_LIBRARY_PATH")
    if not chosen:
        environ["LD_LIBRARY_PATH"] = _APPTAINER_LIBRARIES
    elif _APPTAINER_LIBRARIES not in chosen.split(os.pathsep):
        environ["LD_LIBRARY_PATH"] = f"{chosen}{os.pathsep}{_APPTAINER_LIBRARIES}"
