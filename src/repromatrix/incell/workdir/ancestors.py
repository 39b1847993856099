"""The folders above a copy, which link to what lies around the real project."""

from __future__ import annotations

import contextlib
import itertools
import os

from .survey import Project

MOST_SIBLINGS = 1000


def make_ancestors(project: Project, mirror: str) -> str:
    """Make an empty folder for the copy, with all that is above it, and return it."""
    copy = os.path.normpath(mirror + project.root)
    os.makedirs(copy)
    # The real side is climbed as the kernel climbs `..`, so its names differ where the root's path has a link in it.
    real_child = project.real_root
    child = copy
    while child != mirror:
        real_folder = os.path.dirname(real_child)
        folder = os.path.dirname(child)
        for sibling in _list(real_folder):
            with contextlib.suppress(FileExistsError):  # the way down to the copy
                target = child if sibling.path == real_child else _target(project, sibling, copy)
                os.symlink(target, os.path.join(folder, sibling.name))
        real_child = real_folder
        child = folder
    return copy


def _list(real_folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(real_folder) as listing:
            return list(itertools.islice(listing, MOST_SIBLINGS))
    except OSError:
        return []


def _target(project: Project, sibling: os.DirEntry[str], copy: str) -> str:
    """Return where the link for a sibling points. One that leads into the project leads into the copy."""
    with contextlib.suppress(OSError):
        if sibling.is_symlink():
            path = project.locate(sibling.path)
            if path is not None:
                return os.path.join(copy, path)
    return sibling.path
