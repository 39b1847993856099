"""The throwaway files of a cell: its Python, its programs and each job's folder."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Container

from .channel import Message

MOST_LINKS = 1000


def set_up(scratch: str, setup: Message) -> tuple[str, dict[str, str]]:
    """Returns the Python and the variables that every process of the cell starts with."""
    site_folders, environ = setup["site_folders"], dict(os.environ)
    environ["HOME"] = os.path.join(scratch, "home")
    os.mkdir(environ["HOME"])
    environ.update(setup["environ"])
    for name in setup["unset"]:
        environ.pop(name, None)
    if setup["own_python"]:
        python = make_python(scratch, site_folders)
    else:
        python = sys.executable
        prepend(environ, "PYTHONPATH", site_folders)
    prepend(environ, "PATH", [os.path.dirname(python), make_programs(scratch, python, site_folders)])
    return python, environ


def prepend(environ: dict[str, str], name: str, folders: list[str]) -> None:
    if folders:
        environ[name] = os.pathsep.join(filter(None, [*folders, environ.get(name)]))


def make_python(scratch: str, site_folders: list[str]) -> str:
    """A virtual environment of the running Python that sees `site_folders`, wherever those were built."""
    view = os.path.join(scratch, "venv")
    base = os.path.realpath(sys.executable)
    site_packages = os.path.join(view, "lib", "python{}.{}".format(*sys.version_info), "site-packages")
    os.makedirs(site_packages)
    os.makedirs(os.path.join(view, "bin"))
    os.symlink("lib", os.path.join(view, "lib64"))
    for name in ("python", "python3"):
        os.symlink(base, os.path.join(view, "bin", name))
    _write(os.path.join(view, "pyvenv.cfg"), f"home = {os.path.dirname(base)}\ninclude-system-site-packages = false\n")
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in site_folders]
    _write(os.path.join(site_packages, "cell.pth"), "".join(lines))
    return os.path.join(view, "bin", "python")


def make_programs(scratch: str, python: str, site_folders: list[str]) -> str:
    """A folder for PATH with the packages' programs, whose own first lines name the Python that installed them."""
    programs = os.path.join(scratch, "bin")
    os.mkdir(programs)
    for site_folder in site_folders:
        installed = os.path.normpath(os.path.join(site_folder, "..", "..", "..", "bin"))
        for name in os.listdir(installed) if os.path.isdir(installed) else ():
            source, target = os.path.join(installed, name), os.path.join(programs, name)
            if os.path.islink(source) or not os.path.isfile(source) or os.path.lexists(target):
                continue
            with open(source, "rb") as program:
                start = program.read(512)
            if start.startswith(b"#!") and b"python" in start:
                _write(target, f'#!/bin/sh\nexec {shlex.quote(python)} {shlex.quote(source)} "$@"\n')
                os.chmod(target, 0o755)
            else:
                os.symlink(source, target)
    return programs


def make_job_folder(folder: str, root: str) -> None:
    """In `work`, relative paths read the project's files, while new files stay out of the project."""
    for name in ("work", "tmp"):
        os.makedirs(os.path.join(folder, name))
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(root))[:MOST_LINKS]:
            os.symlink(os.path.join(root, name), os.path.join(folder, "work", name))


def modules_in(folder: str, among: Container[str]) -> list[str]:
    """Those of the names that an import would find in the folder."""
    entries = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    return [
        entry.partition(".")[0]
        for entry in entries
        if entry.partition(".")[0] in among
        and (entry.endswith((".py", ".so")) or os.path.isfile(os.path.join(folder, entry, "__init__.py")))
    ]


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))
