"""The folder that holds a cell's throwaway files."""

from __future__ import annotations

import contextlib
import glob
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
            try:
                yield scratch
            finally:  # the lock goes last, so that `clean` can finish a removal that was cut short
                for folder in glob.glob(os.path.join(glob.escape(scratch), "*")):
                    if not os.path.islink(folder):
                        remove_tree(folder)
    finally:
        remove_tree(scratch)


def remove_tree(top: str) -> None:
    shutil.rmtree(top, ignore_errors=True)  # first, since it alone does not enter one of Windows' junctions
    for folder, _, _ in os.walk(top):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)  # nothing can be removed from a read-only folder
    shutil.rmtree(top, ignore_errors=True)
    for folder, _, names in os.walk(top):  # Windows removes no read-only file
        for file in (os.path.join(folder, name) for name in names):
            with contextlib.suppress(OSError):
                if not os.path.islink(file):
                    os.chmod(file, 0o600)
    shutil.rmtree(top, ignore_errors=True)
