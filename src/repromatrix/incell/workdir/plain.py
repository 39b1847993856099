"""The portable path's copies of the project. It has no mounts, and no word from the kernel.

With no symlinks, a copy holds only the project, and pytest's configuration above it. `evidence.gaps` then notices a job
that wants more.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from pathlib import Path

from ..mirror import mirrored
from ..scratch import remove_tree
from ..system import HAS_SYMLINKS
from ..wire import PYTEST_CONFIGURATIONS, Read
from .ancestors import make_ancestors
from .copying import Copier
from .survey import Project, Survey, is_in_git

MOST_ENTRIES = 20_000
_OUR_TABLE = "compatibility.md"  # each run writes it beside its folder of runs


class WorkingFolder:
    def __init__(self, top: str, reads: list[tuple[Read, str]] | None) -> None:
        self.top = top
        self.mirror = os.path.join(top, "work")
        self.tmp = os.path.join(top, "tmp")
        self.home = os.path.join(top, "home")
        self.gaps: list[str] = []
        self.state_when_new: list[tuple[object, ...]] = []
        self._reads = reads
        for folder in (top, self.tmp, self.home):
            os.mkdir(folder, 0o700)

    def take_reads(self) -> list[tuple[Read, str]] | None:
        return self._reads

    def state(self) -> list[tuple[object, ...]]:
        """Return what a job may have changed."""
        state: list[tuple[object, ...]] = []
        for folder, folders, files in os.walk(self.mirror):
            state.append((folder, sorted(folders), os.lstat(folder).st_mode))
            for name in files:
                status = os.lstat(os.path.join(folder, name))
                state.append((name, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino))
        return state


class WorkingFolders:
    """It has the methods of `pool.WorkingFolders`."""

    def __init__(self, scratch: str, root: str, left_out: list[str]) -> None:
        self.descriptors: list[int] = []
        self._scratch = os.path.realpath(scratch)
        self._project = Project(root, [*left_out, self._scratch])
        self._survey = Survey(self._project, MOST_ENTRIES, whole_root=True)
        self._copier = Copier(self._project, self._survey)
        self._reads = self._everything()
        self._numbers = itertools.count()
        self._idle: list[WorkingFolder] = []
        self.unprotected = self._copier.unprotected()

    def read(self) -> None:
        """There are no events."""

    def close(self) -> None:
        """The copies go with the scratch folder."""

    def take(self) -> WorkingFolder:
        if self._idle:
            return self._idle.pop()
        # Digits, which masking takes as part of the scratch folder. The zero keeps them apart from the jobs' numbers.
        folder = WorkingFolder(os.path.join(self._scratch, f"0{next(self._numbers)}"), self._reads)
        if HAS_SYMLINKS:
            self._copier.fill(make_ancestors(self._project, folder.mirror))
        else:
            self._fill_without_symlinks(folder)
        folder.state_when_new = folder.state()
        return folder

    def give_back(self, folder: WorkingFolder) -> None:
        with contextlib.suppress(OSError):
            if folder.state() == folder.state_when_new:
                for emptied in (folder.tmp, folder.home):
                    remove_tree(emptied)
                    os.mkdir(emptied, 0o700)
                self._idle.append(folder)
                return
        remove_tree(folder.top)

    def _fill_without_symlinks(self, folder: WorkingFolder) -> None:
        survey = self._survey
        copy = mirrored(self._project.root, folder.mirror)
        for path in [*survey.folders, *survey.unlisted]:
            os.makedirs(os.path.join(copy, path), exist_ok=True)
        for path in [*survey.files, *survey.links]:
            with contextlib.suppress(OSError):
                self._place(path, copy)
        for above in self._configurations_above():
            with contextlib.suppress(OSError):
                shutil.copy2(above, mirrored(str(above), folder.mirror))
        missing = [path for path in [*survey.files, *survey.links] if not os.path.lexists(os.path.join(copy, path))]
        folder.gaps = [os.path.join(copy, path) for path in [*missing, *survey.unlisted, *survey.foreign]]

    def _place(self, path: str, copy: str) -> None:
        original = self._project.real(path)
        destination = os.path.join(copy, path)
        if path in self._copier.linked_files:
            with contextlib.suppress(OSError):  # a hard link cannot leave its disk
                os.link(original, destination)
        if not os.path.lexists(destination):
            shutil.copy2(original, destination)

    def _configurations_above(self) -> list[Path]:
        return [folder / name for folder in Path(self._project.root).parents for name in PYTEST_CONFIGURATIONS]

    def _everything(self) -> list[tuple[Read, str]] | None:
        """Return the reads of a job that used the whole project. Nothing here sees what native code opens."""
        survey = self._survey
        if not all(map(is_in_git, survey.unlisted)):
            return None
        results = {os.path.dirname(path) for path in self._project.left_out} - {""}
        tables = {os.path.join(folder, _OUR_TABLE) for folder in results}
        above = [os.path.relpath(file, self._project.root) for file in self._configurations_above()]
        reads = [(Read.LISTED, path or os.curdir) for path in survey.folders if path not in results]
        reads += [(Read.OPENED, path) for path in [*survey.files, *survey.links, *above] if path not in tables]
        return [(how, path.replace(os.sep, "/")) for how, path in reads if not is_in_git(path)]
