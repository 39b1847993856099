"""A cell's working folders, each of which is used again once it is as good as new."""

from __future__ import annotations

import itertools
import os

from . import copying, overlay
from .folder import WorkingFolder
from .inotify import Inotify
from .survey import Project, Survey

__all__ = ["WorkingFolder", "WorkingFolders"]

MOST_ENTRIES_OF_A_SMALL_PROJECT = 2000
MOST_ENTRIES = 20_000


class WorkingFolders:
    def __init__(self, scratch: str, root: str, left_out: list[str]) -> None:
        """Choose the route. Call it before any child is started, since it may enter a mount namespace."""
        self.unprotected: list[str] = []
        self._scratch = os.path.realpath(scratch)
        self._project = Project(root, [*left_out, self._scratch])
        self._numbers = itertools.count()
        self._idle: list[WorkingFolder] = []
        self._taken: list[WorkingFolder] = []
        self._overlay_survey: Survey | None = None
        self._copier: copying.Copier | None = None
        self._privilege: overlay.Privilege | None = None

        survey = Survey(self._project, MOST_ENTRIES_OF_A_SMALL_PROJECT)
        if _is_small(survey):
            self._copier = copying.Copier(self._project, survey)
        else:
            self._privilege = overlay.enter_namespace(self._project, survey, self._scratch)
        self._events = Inotify()
        self.descriptors = self._events.descriptors

    def read(self) -> None:
        self._events.read()

    def take(self) -> WorkingFolder:
        folder = self._reuse() or self._mount() or self._copy()
        self._taken.append(folder)
        return folder

    def give_back(self, folder: WorkingFolder) -> None:
        self._taken.remove(folder)
        if folder.reset():
            self._idle.append(folder)
        else:
            folder.discard()

    def close(self) -> None:
        """Unmount and remove every folder."""
        self._events.close()
        for folder in [*self._idle, *self._taken]:
            folder.discard()
        self._idle.clear()
        self._taken.clear()

    def _reuse(self) -> WorkingFolder | None:
        while self._idle:
            folder = self._idle.pop()
            if folder.reset():  # again, since a process that was stuck in the kernel may have written late
                return folder
            folder.discard()
        return None

    def _mount(self) -> WorkingFolder | None:
        if self._privilege is None:
            return None
        if self._overlay_survey is None:
            self._overlay_survey = Survey(self._project, MOST_ENTRIES)
            if not overlay.can_change_all(self._overlay_survey, self._privilege):
                self._privilege = None
                return None
        folder = self._new_folder()
        try:
            folder.mount(self._overlay_survey, self._privilege)
        except OSError:
            folder.discard()
            self._privilege = None
            return None
        return folder

    def _copy(self) -> WorkingFolder:
        if self._copier is None:
            # The project's own folder cannot be a link, so it is listed however much it holds.
            self._copier = copying.Copier(self._project, Survey(self._project, MOST_ENTRIES, whole_root=True))
        folder = self._new_folder()
        folder.fill(self._copier)
        self.unprotected = self._copier.unprotected()
        return folder

    def _new_folder(self) -> WorkingFolder:
        # Digits, which masking takes as part of the scratch folder. The zero keeps them apart from the jobs' numbers.
        name = f"0{next(self._numbers)}"
        return WorkingFolder(os.path.join(self._scratch, name), self._project, self._events)


def _is_small(survey: Survey) -> bool:
    size = sum(status.st_size for status in survey.files.values())
    return not survey.unlisted and size <= copying.MOST_BYTES
