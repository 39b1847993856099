"""ENVIRONMENT\\Scripts\\python.exe, and ENVIRONMENT\\Lib\\site-packages."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import venv

HOME_VARIABLES = ("USERPROFILE", "APPDATA", "LOCALAPPDATA")
TMP_VARIABLES = ("TEMP", "TMP")


def holding(lock_path: str) -> contextlib.AbstractContextManager[object]:
    """A file cannot be removed while it is open."""
    return open(lock_path, "wb")


def interactive_shell(environ: dict[str, str], prompt: str) -> list[str]:
    environ["PROMPT"] = f"{prompt} $P$G"
    return ["cmd", "/d"]  # /d leaves out the start-up commands, which may put another Python first on PATH


def make_python(scratch: str, site_folders: list[str]) -> str:
    """Make a virtual environment that sees `site_folders`, wherever those were built, and return its Python."""
    environment = os.path.join(scratch, "venv")
    venv.create(environment)
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in site_folders]
    lines += [f"import os; os.add_dll_directory({folder!a})\n" for folder in _dll_folders(site_folders)]
    with open(os.path.join(environment, "Lib", "site-packages", "cell.pth"), "w", encoding="ascii") as file:
        file.writelines(lines)
    return os.path.join(environment, "Scripts", "python.exe")


def make_programs(scratch: str, python: str, site_folders: list[str]) -> list[str]:
    """Return folders for PATH that have the packages' programs."""
    programs = [os.path.join(_environment_of(folder), "Scripts") for folder in site_folders]
    if python.startswith(scratch):
        # uv's launchers start the python.exe beside them, so only a copy sees all of the cell's layers.
        for folder in reversed(programs):  # the topmost wins
            for program in glob.glob(os.path.join(glob.escape(folder), "*.exe")):
                if not os.path.basename(program).startswith("python"):
                    shutil.copyfile(program, os.path.join(os.path.dirname(python), os.path.basename(program)))
    return [*programs, *_dll_folders(site_folders)]


def _dll_folders(site_folders: list[str]) -> list[str]:
    """Return where wheels such as MKL's put their libraries. torch looks only in the running environment's."""
    folders = [os.path.join(_environment_of(folder), "Library", "bin") for folder in site_folders]
    return list(filter(os.path.isdir, folders))


def _environment_of(site_folder: str) -> str:
    return os.path.dirname(os.path.dirname(site_folder))
