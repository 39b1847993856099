"""Which runs are deleted when a results folder has more than its `history`."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.results import store
from repromatrix.results.stored_format import JOURNALS, START_FILE, is_finished
from repromatrix.util.system import locks

log = logging.getLogger(__name__)

# Users keep runs for good with `--results results/recorded`, often from hardware that they no longer have,
# so a results folder of this name keeps every run.
ARCHIVE_NAME = "recorded"

_POLL_SECONDS = 0.01
_ABANDONED_AFTER_SECONDS = 24 * 3600  # an unfinished journal that is this old belongs to a run that was killed


def prune(results: Path, keep: int) -> None:
    """Delete all but the newest runs. Bisect and doctor runs are counted apart, so they never push a real run out."""
    if results.resolve().name == ARCHIVE_NAME:
        log.debug("keeping every run in %s, because its name is %r", results, ARCHIVE_NAME)
        return
    keep = max(keep, 1)
    for sides in (False, True):
        oldest_first = store.run_folders(results, sides=sides)
        surplus = oldest_first[:-keep]
        published = _last_whole_folder(oldest_first) if surplus and not sides else None
        for folder in surplus:
            if folder != published:
                _delete_unless_in_use(folder)


def _last_whole_folder(folders: list[Path]) -> Path | None:
    """Partial runs never push out the whole one, which the table and the site show."""
    try:
        return store.last_whole(folders, quiet=True).folder
    except InputError:
        return None


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep every process from pruning a run, as its own command still needs it after it has finished."""
    with contextlib.ExitStack() as files:
        with contextlib.suppress(OSError):  # some file systems have no locks
            file = files.enter_context((folder / START_FILE).open("rb"))
            while not locks.try_lock(file.fileno(), shared=True):  # another command is asking whether it is held
                time.sleep(_POLL_SECONDS)
        yield


def _delete_unless_in_use(folder: Path) -> None:
    # In this order, because a command holds its run from before it finishes it.
    if _may_be_running(folder) or _is_held(folder):
        log.debug("keeping the old run %s, which may still be in use", folder.name)
        return
    log.debug("deleting the old run %s", folder.name)
    shutil.rmtree(folder, ignore_errors=True)


def _may_be_running(folder: Path) -> bool:
    """Whether a run has a journal that is both unfinished and recent."""
    try:
        abandoned_before = _file_system_time(folder.parent) - _ABANDONED_AFTER_SECONDS
        for journal in folder.glob(JOURNALS):
            is_recent = journal.stat().st_mtime > abandoned_before
            if is_recent and not is_finished(journal):
                return True
    except OSError:
        return True
    return False


def _file_system_time(folder: Path) -> float:
    """Read the clock that dates the journals. On a network file system it is not this host's."""
    os.utime(folder)
    return folder.stat().st_mtime


def _is_held(folder: Path) -> bool:
    try:
        with (folder / START_FILE).open("r+b") as file:  # NFS gives this lock only to a writer
            return not locks.try_lock(file.fileno())
    except OSError:
        return False
