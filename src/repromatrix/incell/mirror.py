"""Paths in a job's throwaway copy of the project, which is at the project's own path below a folder: the mirror.

On Windows, the mirror stands for the project's drive.
"""

from __future__ import annotations

from os import sep
from os.path import splitdrive
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .messages import Job


def mirrored(path: str, mirror: str) -> str:
    return mirror + splitdrive(path)[1]


def unmirrored(path: str, mirror: str) -> str:
    """Return the real path that one in the mirror stands for, without its drive."""
    if mirror and (path + sep).startswith(mirror + sep):
        return path[len(mirror) :] or sep
    return path


def copy_of_project(job: Job) -> str:
    return mirrored(job["root"], job["mirror"])


def drive_of_project(job: Job) -> str:
    return splitdrive(job["root"])[0]
