"""One job's copy of the project, with its TMPDIR and HOME.

tmp/, home/   empty
work/         the mirror: the copy is at the project's own path below it
layers/       where an overlay keeps its changes
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable

from ..wire import Read
from . import overlay
from .ancestors import make_ancestors
from .copying import Copier
from .inotify import Inotify
from .opened import OpenedFiles
from .removal import remove
from .survey import Project, Survey
from .tree import OverlayTree, Tree


class WorkingFolder:
    gaps: tuple[str, ...] = ()  # what is not copied is linked
    _opened: OpenedFiles  # once it is filled

    def __init__(self, top: str, project: Project, events: Inotify) -> None:
        self.mirror = os.path.join(top, "work")
        self.tmp = os.path.join(top, "tmp")
        self.home = os.path.join(top, "home")
        self._top = top
        self._project = project
        self._events = events
        self._trees: list[Tree] = []  # outermost first, so that nothing is removed below a folder that was replaced
        self._replace: Callable[[str], None] | None = None
        self._is_watched = False
        self._is_marked = False
        for folder in (top, self.tmp, self.home):
            os.mkdir(folder, 0o700)
        self._copy = make_ancestors(project, self.mirror)

    def take_opened(self) -> set[str] | None:
        """Return the project's files that were opened since the last call, or None if that is not known."""
        return self._opened.take()

    def take_reads(self) -> list[tuple[Read, str]] | None:
        opened = self.take_opened()
        return None if opened is None else [(Read.OPENED, path) for path in opened]

    def mark(self) -> None:
        """Remember the present state of the copy, `tmp` and `home`."""
        self._is_marked = False
        if self._is_watched:
            with contextlib.suppress(OSError):
                for tree in self._trees:
                    tree.mark()
                self._is_marked = True
            self._is_watched = self._is_marked

    def restore(self) -> bool:
        """Remove what was created since `mark`, and return whether all is as it was then."""
        if not self._is_marked:
            return False
        try:
            for tree in self._trees:
                tree.restore()
        except OSError:
            self._is_marked = False
        return self._is_marked

    # The rest is for the pool.

    def fill(self, copier: Copier) -> None:
        copier.fill(self._copy)
        self._replace = functools.partial(copier.place, copy=self._copy)
        self._watch(Tree(self._events, self._copy), copier.survey, copier.linked_files)

    def mount(self, survey: Survey, privilege: overlay.Privilege) -> None:
        layers = os.path.join(self._top, "layers")
        upper = overlay.mount_copy(self._project, survey, privilege, layers, self._copy)
        self._watch(OverlayTree(self._events, self._copy, upper, self._project.real_root), survey, [])

    def reset(self) -> bool:
        """Undo all that a job did, and return whether the folder is as good as new."""
        self._is_marked = False
        if not self._is_watched:
            return False
        surroundings, copy = self._trees
        try:
            surroundings.reset(replace=None)
            copy.reset(self._replace)
        except OSError:
            return False
        self._opened.take()
        return True

    def discard(self) -> None:
        for tree in self._trees:
            self._events.forget(tree)
        if self._trees:
            self._events.forget(self._opened)
        self._is_watched = False
        self._is_marked = False
        with contextlib.suppress(OSError):  # what is left goes with the scratch folder
            remove(self.mirror)  # before the layers: this unmounts the overlay
            remove(self._top)

    def _watch(self, copy: Tree, survey: Survey, linked_files: Iterable[str]) -> None:
        stop_at = {os.path.relpath(self._copy, self._top), "layers"}
        self._trees = [Tree(self._events, self._top, stop_at), copy]
        with contextlib.suppress(OSError):
            for tree in self._trees:
                tree.start()
            self._is_watched = True
        self._opened = OpenedFiles(self._events, self._project, survey)
        self._opened.watch(self._copy, linked_files)
