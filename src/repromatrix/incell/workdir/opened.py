"""Which of the project's files a job opens."""

from __future__ import annotations

import os
from collections.abc import Iterable

from . import inotify
from .survey import Project, Survey, below

_USES = inotify.OPEN | inotify.MOVED_FROM  # a file that is renamed may then be opened under its new name


class OpenedFiles:
    def __init__(self, events: inotify.Inotify, project: Project, survey: Survey) -> None:
        self._lacks_watches = False
        self._events = events
        self._project = project
        self._survey = survey
        self._paths: set[str] = set()
        self._missed_events = False
        self._links_to: dict[str, list[str]] = {}

    def watch(self, copy: str, linked_files: Iterable[str]) -> None:
        if self._survey.unlisted:
            return
        for folder in self._survey.folders:
            self._events.watch(os.path.join(copy, folder), self, folder, _USES)
        for path in linked_files:
            self._watch_original(path)
        for link in self._survey.links:
            target = below(self._project.real_root, os.path.realpath(self._project.real(link)))
            if target is None:
                self._watch_original(link)
            else:
                self._links_to.setdefault(target, []).append(link)
        self._lacks_watches = self._missed_events

    def notice(self, path: str, mask: int) -> None:
        if not mask & inotify.IS_FOLDER:
            self._paths.add(path)

    def lose_track(self) -> None:
        self._missed_events = True

    def take(self) -> set[str] | None:
        """Return the files that were opened since the last call, or None if that is not known."""
        self._events.read()
        paths = self._paths
        is_known = not (self._missed_events or self._lacks_watches or self._survey.unlisted)
        self._paths = set()
        self._missed_events = False
        if not is_known:
            return None
        return paths | self._through_links(paths)

    def _watch_original(self, path: str) -> None:
        """Watch a file that lies outside the copy. Whoever opens it, it counts."""
        original = self._project.real(path)
        if os.path.isfile(original) and os.access(original, os.R_OK):
            self._events.watch(original, self, path, inotify.OPEN)

    def _through_links(self, paths: set[str]) -> set[str]:
        """Return the files' other names. The kernel does not tell by which one a file was opened."""
        names: set[str] = set()
        if not self._links_to:
            return names
        for path in paths:
            target = path
            while target:
                for link in self._links_to.get(target, ()):
                    names.add(link + path[len(target) :])
                target = os.path.dirname(target)
        return names
