"""`repromatrix clean`."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.backends import leftovers
from repromatrix.backends.protocol import make_backends
from repromatrix.cli.backend_context import backend_context
from repromatrix.cli.options import matrix_option
from repromatrix.envs.cache import Cache
from repromatrix.envs.eviction import shrink
from repromatrix.envs.uv import Uv
from repromatrix.errors import ExitCode
from repromatrix.util.text import count

_GIGABYTE = 2**30


@click.command("clean")
@matrix_option
def command(matrix_file: Path | None) -> int:
    """Free the cache, and whatever a killed run left. Results, images and what a live run is using are kept."""
    context = backend_context(matrix_file)
    _empty_cache(context.cache, context.uv)
    if scratch_folders := leftovers.remove_abandoned():
        click.echo(f"Removed {count(scratch_folders, 'abandoned scratch folder')}.")
    for backend in make_backends(context).values():
        if removed := backend.clean():
            click.echo(f"Removed {removed}.")
    return ExitCode.OK


def _empty_cache(cache: Cache, uv: Uv) -> None:
    bytes_before = cache.size()
    bytes_in_use = shrink(uv, 0) if cache.root.is_dir() else 0
    message = f"Freed {_gigabytes(bytes_before - bytes_in_use)} in {cache.root}."
    if bytes_in_use:
        message += f" {_gigabytes(bytes_in_use)} is in use by a run."
    click.echo(message)


def _gigabytes(size: int) -> str:
    return f"{size / _GIGABYTE:.1f} GB"
