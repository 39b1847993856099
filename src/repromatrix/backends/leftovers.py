"""The scratch folders that cells leave in TMPDIR when a whole run is killed at once, as schedulers do.

A scratch folder holds a lock file for as long as its owner lives. incell/scratch.py makes the same files from inside a
cell, and the host may not import it, so the names here must stay in step with those there.
"""

from __future__ import annotations

import contextlib
import glob
import logging
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from repromatrix.util.files import remove_tree
from repromatrix.util.system import layout, locks

log = logging.getLogger(__name__)

# Each Apptainer container has a folder on the host. A subfolder of it is the container's TMPDIR.
APPTAINER_PREFIX = "repromatrix-apptainer-"
APPTAINER_TMPDIR_NAME = "run"

_SCRATCH_PREFIX = "cell-"


def _lock_name() -> str:
    """Return the lock file's name. It has the host's, because another host's locks may not show in a shared TMPDIR."""
    return f".repromatrix-{socket.gethostname()}"


@contextlib.contextmanager
def held_folder() -> Iterator[Path]:
    """Make a private scratch folder on the host, and keep it locked until the block ends."""
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX) as name, locks.holding(Path(name, _lock_name())):
        yield Path(name)


def remove_abandoned() -> int:
    """Remove each of this user's folders whose lock was made on this host and is not held. Return how many went."""
    tmpdir = Path(tempfile.gettempdir())
    removed = 0
    for lock_path in _lock_files(tmpdir):
        top_folder = tmpdir / lock_path.relative_to(tmpdir).parts[0]
        if _is_abandoned(top_folder, lock_path):
            log.debug("removing %s, whose owner is gone", top_folder)
            remove_tree(top_folder)
            if not top_folder.exists():
                removed += 1
    return removed


def _lock_files(tmpdir: Path) -> list[Path]:
    local_pattern = f"{_SCRATCH_PREFIX}*/{glob.escape(_lock_name())}"
    apptainer_pattern = f"{APPTAINER_PREFIX}*/{APPTAINER_TMPDIR_NAME}/{local_pattern}"
    return [*tmpdir.glob(local_pattern), *tmpdir.glob(apptainer_pattern)]


def _is_abandoned(folder: Path, lock_path: Path) -> bool:
    try:
        is_ours = not folder.is_symlink() and layout.is_the_users(folder.stat())
    except OSError:  # its owner has just removed it
        return False
    return is_ours and not locks.is_held(lock_path)
