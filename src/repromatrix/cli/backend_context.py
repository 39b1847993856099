"""What `clean` and `images` share. It is apart from `options`, which must import quickly and on any system."""

from __future__ import annotations

import threading
from pathlib import Path

from repromatrix.backends.protocol import BackendContext
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.uv import Uv
from repromatrix.matrix.file.default import existing_matrix
from repromatrix.matrix.file.load import load_settings


def backend_context(matrix_file: Path | None) -> BackendContext:
    """Return what backends are made with, for a command that needs a matrix file's settings but not its cells."""
    matrix_file = existing_matrix(matrix_file)
    settings = load_settings(matrix_file)
    root = matrix_file.parent.resolve() if matrix_file else Path()
    cache = Cache(cache_folder(settings), threading.Event())
    return BackendContext(settings, root, cache, Uv(cache))
