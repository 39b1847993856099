"""ENVIRONMENT/bin/python, and ENVIRONMENT/lib/pythonX.Y/site-packages."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator

HOME_VARIABLES = ("HOME",)
TMP_VARIABLES = ("TMPDIR",)

_LAUNCHER_BYTES = 512  # enough to reach the Python that a script names at its top


@contextlib.contextmanager
def holding(lock_path: str) -> Iterator[None]:
    """Lock a file, and only then give it this name."""
    with open(os.path.join(os.path.dirname(lock_path), ".locking"), "wb") as file:
        # On a file system without locks the file keeps its first name, and the folder is never taken for abandoned.
        with contextlib.suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # forks do not inherit this kind of lock
            os.rename(file.name, lock_path)
        yield


def interactive_shell(environ: dict[str, str], prompt: str) -> list[str]:
    environ["PS1"] = f"{prompt} $ "
    if shutil.which("bash", path=environ["PATH"]):
        return ["bash", "--norc"]  # start-up files would put the host's own Python first on PATH again
    return ["sh"]


def make_python(scratch: str, site_folders: list[str]) -> str:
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


def make_programs(scratch: str, python: str, site_folders: list[str]) -> list[str]:
    """Return folders for PATH that have the packages' programs."""
    programs = os.path.join(scratch, "bin")
    os.mkdir(programs)
    for site_folder in site_folders:
        for program in _installed_programs(site_folder):
            target = os.path.join(programs, os.path.basename(program))
            if not os.path.lexists(target):  # the topmost site folder wins
                _add_program(program, target, python)
    return [programs]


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
