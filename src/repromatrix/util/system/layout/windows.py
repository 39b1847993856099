"""Windows."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import win32api

PYTHON_IN_ENVIRONMENT = "Scripts/python.exe"
SITE_PACKAGES = "Lib/site-packages"
ENVIRONMENT_OPTIONS: tuple[str, ...] = ("--relocatable",)  # so that a copy of a launcher starts the Python beside it
HOME_AND_TMP_VARIABLES = ("TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
ESCAPE_IN_ARGUMENTS = ""  # a backslash is part of a path
NO_DEVICES = "-1"  # CUDA here takes an empty variable for none
FOLDER_OF_ALL_USERS = Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"))

_NEEDED = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "TEMP", "TMP"),
    *("PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432"),
    *("NUMBER_OF_PROCESSORS", "PROCESSOR_ARCHITECTURE", "PROCESSOR_IDENTIFIER"),
)


def system_variables() -> dict[str, str]:
    """Return those that no program starts without."""
    system = win32api.GetSystemDirectory()
    programs = [system, win32api.GetWindowsDirectory(), rf"{system}\wbem", rf"{system}\WindowsPowerShell\v1.0"]
    return {
        **{name: os.environ[name] for name in _NEEDED if name in os.environ},
        "PATH": os.pathsep.join(programs),
        "USERNAME": "repro",
    }


def users_caches() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")


def memory_bytes() -> int:
    return int(win32api.GlobalMemoryStatusEx()["TotalPhys"])


def disk_bytes(links: Sequence[Path], originals: Path) -> int:
    """Estimate the size of folders whose files are mostly hard links into one more. To know, each must be opened."""
    return max(sum(map(_listed_bytes, links)), _listed_bytes(originals))


def _listed_bytes(folder: Path | str) -> int:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sum(_listed_bytes(entry.path) if entry.is_dir() else entry.stat().st_size for entry in entries)
    return 0


def changed_ns(status: os.stat_result) -> int:
    """Here st_ctime is when the file was made."""
    return max(status.st_ctime_ns, status.st_mtime_ns)


def is_the_users(status: os.stat_result) -> bool:
    """Each user has a temporary folder of their own."""
    return True


def link_or_copy(original: Path, destination: Path) -> None:
    """A symlink takes a privilege that users lack."""
    if original.is_dir():
        shutil.copytree(original, destination)
    else:
        shutil.copy2(original, destination)
