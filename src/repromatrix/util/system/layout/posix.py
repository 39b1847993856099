"""Linux and macOS."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

PYTHON_IN_ENVIRONMENT = "bin/python"
SITE_PACKAGES = "lib/python*/site-packages"  # a glob
ENVIRONMENT_OPTIONS: tuple[str, ...] = ()  # for `uv venv`
HOME_AND_TMP_VARIABLES = ("TMPDIR", "HOME")
ESCAPE_IN_ARGUMENTS = "\\"
NO_DEVICES = ""  # in CUDA_VISIBLE_DEVICES
FOLDER_OF_ALL_USERS = Path("/tmp")  # not TMPDIR, which differs from user to user

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_BLOCK_BYTES = 512  # the unit of st_blocks


def system_variables() -> dict[str, str]:
    """Return those that no program starts without."""
    tmpdir = os.environ.get("TMPDIR")
    return {"PATH": _SYSTEM_PATH, **({"TMPDIR": tmpdir} if tmpdir else {})}


def users_caches() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def disk_bytes(links: Sequence[Path], originals: Path) -> int:
    """Return the size of folders whose files are mostly hard links into one more."""
    blocks_by_inode = {}
    for top in (*links, originals):
        for folder, _, names in os.walk(top):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    status = os.lstat(f"{folder}/{name}")
                    blocks_by_inode[status.st_ino] = status.st_blocks
    return sum(blocks_by_inode.values()) * _BLOCK_BYTES


def changed_ns(status: os.stat_result) -> int:
    """Unlike the time of modification, this cannot be set back."""
    return status.st_ctime_ns


def is_the_users(status: os.stat_result) -> bool:
    return status.st_uid == os.getuid()


def link_or_copy(original: Path, destination: Path) -> None:
    destination.symlink_to(original)
