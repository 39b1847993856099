"""The folder that holds a cell's throwaway files."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator

from .system import layout


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """Make a folder that is locked while this process lives, so that `clean` can tell when it was abandoned."""
    scratch = tempfile.mkdtemp(prefix="cell-")
    try:
        with layout.holding(os.path.join(scratch, f".repromatrix-{socket.gethostname()}")):
            yield scratch
    finally:
        remove_tree(scratch)


def remove_tree(top: str) -> None:
    for folder, _, _ in os.walk(top):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)  # nothing can be removed from a read-only folder
    shutil.rmtree(top, ignore_errors=True)
    for folder, _, names in os.walk(top):  # Windows removes no read-only file
        for name in names:
            with contextlib.suppress(OSError):
                if not os.path.islink(os.path.join(folder, name)):
                    os.chmod(os.path.join(folder, name), 0o600)
    shutil.rmtree(top, ignore_errors=True)
