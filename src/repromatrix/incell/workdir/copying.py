"""Copies of the project that are made file by file."""

from __future__ import annotations

import contextlib
import os
import stat

from .survey import Project, Survey, is_in_git

MOST_BYTES = 64 * 1024 * 1024
_CHUNK_BYTES = 65536
_SET_ID_BITS = stat.S_ISUID | stat.S_ISGID  # a copy may have another owner


class Copier:
    """Makes every listed folder, copies the smallest files, and links to all the rest."""

    def __init__(self, project: Project, survey: Survey) -> None:
        self.survey = survey
        self.linked_files = _beyond_the_budget(survey)
        self._project = project

    def unprotected(self) -> list[str]:
        linked = [*self.linked_files, *self.survey.unlisted]
        return sorted(path for path in linked if os.access(self._project.real(path), os.W_OK))

    def fill(self, copy: str) -> None:
        survey = self.survey
        for folder in survey.folders:
            if folder:
                os.mkdir(os.path.join(copy, folder))
        for path in [*survey.files, *survey.links, *survey.unlisted, *survey.foreign]:
            if path:
                self.place(path, copy)
        # Last, because filling a folder changes its time, and a read-only one cannot be filled.
        for folder, status in reversed(survey.folders.items()):
            keep_mode_and_times(os.path.join(copy, folder), status)
        make_writable(copy)

    def place(self, path: str, copy: str) -> None:
        """Put one entry, other than a listed folder, in the copy."""
        original = self._project.real(path)
        destination = os.path.join(copy, path)
        with contextlib.suppress(FileNotFoundError):  # it has left the project since the survey
            if path in self.survey.links:
                os.symlink(link_target(self._project, path, copy), destination)
                keep_times(destination, self.survey.links[path])
            elif path in self.survey.files and path not in self.linked_files:
                self._copy_file(path, destination)
            else:
                os.symlink(original, destination)

    def _copy_file(self, path: str, destination: str) -> None:
        original = self._project.real(path)
        try:
            copy_file(original, destination)
        except FileNotFoundError:
            raise
        except OSError:  # it is unreadable, or the scratch folder is full
            with contextlib.suppress(FileNotFoundError):
                os.unlink(destination)
            os.symlink(original, destination)
            self.linked_files.add(path)


def copy_file(original: str, destination: str) -> None:
    """Copy a file with its mode and times. shutil takes twice as long over small ones."""
    reader = os.open(original, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(reader)  # not the survey's: an old time would make stale bytecode pass for current
        writer = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            while data := os.read(reader, _CHUNK_BYTES):
                while data:  # a write may be short
                    data = data[os.write(writer, data) :]
            os.chmod(writer, stat.S_IMODE(status.st_mode) & ~_SET_ID_BITS)
            os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def link_target(project: Project, link: str, copy: str) -> str:
    """Return where one of the project's links points in the copy."""
    target = os.readlink(project.real(link))
    if not os.path.isabs(target):
        return target
    path = project.locate(target)
    if path is None:
        return target
    return os.path.join(copy, path)


def keep_mode_and_times(folder: str, status: os.stat_result) -> None:
    os.chmod(folder, stat.S_IMODE(status.st_mode))
    keep_times(folder, status)


def make_writable(copy: str) -> None:
    """A repro may write in its working folder even if the project is read-only."""
    os.chmod(copy, stat.S_IMODE(os.stat(copy).st_mode) | stat.S_IWUSR)


def keep_times(path: str, status: os.stat_result) -> None:
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


def _beyond_the_budget(survey: Survey) -> set[str]:
    files = survey.files
    bytes_left = MOST_BYTES
    too_large = set()
    for path in sorted(files, key=lambda path: (is_in_git(path), files[path].st_size)):
        size = files[path].st_size
        if size <= bytes_left:
            bytes_left -= size
        else:
            too_large.add(path)
    return too_large
