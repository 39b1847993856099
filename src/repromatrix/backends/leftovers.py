"""The scratch folders that cells leave in TMPDIR when all of a run is killed at once, as schedulers do."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from repromatrix.util.files import remove_tree

APPTAINER_PREFIX = "repromatrix-apptainer-"


def _lock_name() -> str:
    """Another host's locks may not show in a shared TMPDIR."""
    return f".repromatrix-{os.uname().nodename}"


@contextlib.contextmanager
def held_folder() -> Iterator[Path]:
    """A private folder on the host, locked as incell/scratch.py locks a cell's own."""
    with tempfile.TemporaryDirectory(prefix="cell-") as folder, Path(folder, ".locking").open("wb") as lock:
        with contextlib.suppress(OSError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            Path(lock.name).rename(Path(folder, _lock_name()))
        yield Path(folder)


def remove_abandoned() -> int:
    """Only a folder with a lock that this host's cell made, and no longer holds. Returns how many went."""
    temporary = Path(tempfile.gettempdir())
    lock = f"cell-*/{glob.escape(_lock_name())}"
    removed = 0
    for path in [*temporary.glob(lock), *temporary.glob(f"{APPTAINER_PREFIX}*/run/{lock}")]:
        folder = temporary / path.relative_to(temporary).parts[0]
        with contextlib.suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with path.open("r+b") as file:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(folder)
                removed += not folder.exists()
    return removed
