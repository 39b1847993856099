"""`repromatrix clean`."""

from __future__ import annotations

import contextlib
import threading
from pathlib import Path

import click

from repromatrix.backends import leftovers
from repromatrix.backends.docker import backend, containers
from repromatrix.cli.options import existing_matrix, matrix_option
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.eviction import shrink
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellUnavailable
from repromatrix.matrix.file.load import load_settings
from repromatrix.util.text import count


@click.command("clean")
@matrix_option
def command(matrix_file: Path | None) -> int:
    """Free the cache, and whatever a killed run left. Results, images and what a live run is using are kept."""
    cache = Cache(cache_folder(load_settings(existing_matrix(matrix_file))), threading.Event())
    before = cache.size()
    left = shrink(Uv(cache), 0) if cache.root.is_dir() else 0
    backend.remove_old_markers(cache.root)
    in_use = f" {left / 2**30:.1f} GB is in use by a run." if left else ""
    click.echo(f"Freed {(before - left) / 2**30:.1f} GB in {cache.root}.{in_use}")
    if removed := leftovers.remove_abandoned():
        click.echo(f"Removed {count(removed, 'abandoned scratch folder')}.")
    with contextlib.suppress(CellUnavailable):
        if removed := containers.remove_abandoned(backend.connect().client):
            click.echo(f"Removed {count(removed, 'abandoned container')}.")
    return 0
