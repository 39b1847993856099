"""Removing what a job left, without ever following a link or entering a mount."""

from __future__ import annotations

import errno
import os
import stat

from ..system.processes.linux import libc

_MNT_DETACH = 2
_UMOUNT_NOFOLLOW = 8


def remove(path: str, refuse_hard_links: bool = False) -> None:
    """Remove a file or a whole folder, whatever its modes, and unmount what is mounted in it."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(status.st_mode):
        _unlink(path, refuse_hard_links)
        return

    folders = [path]
    while folders:
        if _remove_if_empty(folders[-1]):
            folders.pop()
        else:
            folders += _remove_files(folders[-1], refuse_hard_links)


def unmount(folder: str) -> bool:
    result: int = libc.umount2(os.fsencode(folder), _MNT_DETACH | _UMOUNT_NOFOLLOW)
    return result == 0


def _remove_if_empty(folder: str) -> bool:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno == errno.EBUSY and unmount(folder):
            return _remove_if_empty(folder)
        if error.errno == errno.ENOTEMPTY:
            return False
        raise
    return True


def _remove_files(folder: str, refuse_hard_links: bool) -> list[str]:
    """Remove all but the subfolders, and return those."""
    os.chmod(folder, stat.S_IRWXU)
    with os.scandir(folder) as listing:
        entries = list(listing)
    if not entries:  # trying again would never end
        raise OSError(errno.ENOTEMPTY, "it holds something that is not listed", folder)
    subfolders = []
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            subfolders.append(entry.path)
        else:
            _unlink(entry.path, refuse_hard_links)
    return subfolders


def _unlink(path: str, refuse_hard_links: bool) -> None:
    if refuse_hard_links and os.lstat(path).st_nlink > 1:
        raise OSError(errno.EMLINK, "another file may have been changed through it", path)
    os.unlink(path)
