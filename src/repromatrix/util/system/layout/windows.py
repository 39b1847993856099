"""Windows."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import win32api

PYTHON_IN_ENVIRONMENT = "Scripts/python.exe"
SITE_PACKAGES = "Lib/site-packages"
ENVIRONMENT_OPTIONS: tuple[str, ...] = ("--relocatable",)  # so that a copy of a launcher starts the Python beside it
HOME_AND_TMP_VARIABLES = ("TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
NO_DEVICES = "-1"  # CUDA here takes an empty variable for none
FOLDER_OF_ALL_USERS = Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"))

_NEEDED = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "TEMP", "TMP"),
    *("PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432"),
    *("NUMBER_OF_PROCESSORS", "PROCESSOR_ARCHITECTURE", "PROCESSOR_IDENTIFIER"),
)


def system_variables() -> dict[str, str]:
    """Return those that no program starts without."""
    return {
        **{name: os.environ[name] for name in _NEEDED if name in os.environ},
        "PATH": os.pathsep.join([win32api.GetSystemDirectory(), win32api.GetWindowsDirectory()]),
        "USERNAME": "repro",
        "PYTHONIOENCODING": "utf-8",  # as on a console. PYTHONUTF8 would also change `open`, and hide Windows' bugs.
    }


def users_caches() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")


def memory_bytes() -> int:
    return int(win32api.GlobalMemoryStatusEx()["TotalPhys"])


def disk_bytes(status: os.stat_result) -> int:
    return status.st_size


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
