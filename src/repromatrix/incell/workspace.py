"""What every process of a cell starts with: its home, its Python, its programs and its variables."""

from __future__ import annotations

import os
import shlex
import sys
from typing import NamedTuple

from .wire import Setup

_LAUNCHER_BYTES = 512  # enough to reach the Python that a script names at its top
_APPTAINER_LIBRARIES = "/.singularity.d/libs"  # where --nv and --rocm put the host's driver libraries


class Workspace(NamedTuple):
    python: str
    environ: dict[str, str]


def make_workspace(scratch: str, setup: Setup) -> Workspace:
    site_folders = setup["site_folders"]
    home = os.path.join(scratch, "home")
    os.mkdir(home)

    environ = {**os.environ, "HOME": home, **setup["environ"]}
    for name in setup["unset"]:
        environ.pop(name, None)
    _keep_apptainer_libraries(environ)

    if setup["own_python"]:
        python = _make_python(scratch, site_folders)
    else:
        python = sys.executable
        prepend(environ, "PYTHONPATH", site_folders)

    programs = _make_programs(scratch, python, site_folders)
    prepend(environ, "PATH", [os.path.dirname(python), programs])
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


def _make_python(scratch: str, site_folders: list[str]) -> str:
    """Make a virtual environment that sees `site_folders`, wherever those were built, and return its Python."""
    environment = os.path.join(scratch, "venv")
    base_python = os.path.realpath(sys.executable)

    bin_folder = os.path.join(environment, "bin")
    os.makedirs(bin_folder)
    for name in ("python", "python3"):
        os.symlink(base_python, os.path.join(bin_folder, name))

    configuration = f"home = {os.path.dirname(base_python)}\ninclude-system-site-packages = false\n"
    _write(os.path.join(environment, "pyvenv.cfg"), configuration)

    versioned_name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    site_packages = os.path.join(environment, "lib", versioned_name, "site-packages")
    os.makedirs(site_packages)
    os.symlink("lib", os.path.join(environment, "lib64"))
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in site_folders]
    _write(os.path.join(site_packages, "cell.pth"), "".join(lines))

    return os.path.join(bin_folder, "python")


def _make_programs(scratch: str, python: str, site_folders: list[str]) -> str:
    """Make a folder for PATH that has the packages' programs, and return it."""
    programs = os.path.join(scratch, "bin")
    os.mkdir(programs)
    for site_folder in site_folders:
        for program in _installed_programs(site_folder):
            target = os.path.join(programs, os.path.basename(program))
            if not os.path.lexists(target):  # the topmost site folder wins
                _add_program(program, target, python)
    return programs


def _installed_programs(site_folder: str) -> list[str]:
    """Return the plain files in the `bin` that goes with a `lib/pythonX.Y/site-packages`."""
    bin_folder = os.path.normpath(os.path.join(site_folder, "..", "..", "..", "bin"))
    if not os.path.isdir(bin_folder):
        return []
    programs = []
    for name in os.listdir(bin_folder):
        path = os.path.join(bin_folder, name)
        if os.path.isfile(path) and not os.path.islink(path):
            programs.append(path)
    return programs


def _add_program(program: str, target: str, python: str) -> None:
    with open(program, "rb") as file:
        start = file.read(_LAUNCHER_BYTES)
    if start.startswith(b"#!") and b"python" in start:
        # Its first line names the Python that installed it, which is not the cell's.
        _write(target, f'#!/bin/sh\nexec {shlex.quote(python)} {shlex.quote(program)} "$@"\n')
        os.chmod(target, 0o755)
    else:
        os.symlink(program, target)


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
