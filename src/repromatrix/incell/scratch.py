"""The folder that holds a cell's throwaway files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """Locked while this process lives, so that `clean` can tell when it was abandoned. Forks do not inherit that."""
    scratch = tempfile.mkdtemp(prefix="cell-")
    try:
        with open(os.path.join(scratch, ".locking"), "wb") as lock:
            with contextlib.suppress(OSError):  # without locks it is never taken for abandoned
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.rename(lock.name, os.path.join(scratch, f".repromatrix-{os.uname().nodename}"))
            yield scratch
    finally:
        for folder, _, _ in os.walk(scratch):  # nothing can be removed from a read-only one
            with contextlib.suppress(OSError):
                os.chmod(folder, 0o700)
        shutil.rmtree(scratch, ignore_errors=True)
