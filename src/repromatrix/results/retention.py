"""Which runs are deleted when a results folder has more than its `history`."""

from __future__ import annotations

import logging
import shutil
from pathlib import Path

from repromatrix.results import store

log = logging.getLogger(__name__)

# Users keep runs for good with `--results results/recorded`, often from hardware that they no longer have,
# so a results folder of this name keeps every run.
ARCHIVE_NAME = "recorded"


def prune(results: Path, keep: int) -> None:
    """Delete all but the newest runs. Bisect and doctor runs are counted apart, so they never push a real run out."""
    if results.resolve().name == ARCHIVE_NAME:
        log.debug("keeping every run in %s, because its name is %r", results, ARCHIVE_NAME)
        return
    keep = max(keep, 1)
    for sides in (False, True):
        oldest_first = store.run_folders(results, sides=sides)
        for folder in oldest_first[:-keep]:
            _delete_unless_running(folder)


def _delete_unless_running(folder: Path) -> None:
    if store.may_be_running(folder):
        log.debug("keeping the old run %s, which may still be running", folder.name)
        return
    log.debug("deleting the old run %s", folder.name)
    shutil.rmtree(folder, ignore_errors=True)
