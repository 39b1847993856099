"""What `nox -s images` calls. It is not a public command."""

from __future__ import annotations

import threading
from pathlib import Path

import click

from repromatrix.backends.docker.backend import DockerBackend, engine_errors
from repromatrix.backends.protocol import BackendContext
from repromatrix.cli.options import existing_matrix, matrix_option
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.pythons import RUNNING
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError
from repromatrix.matrix.file.load import load_settings


@click.command("images")
@click.argument("names", nargs=-1, type=click.Choice(["base", "cuda", "rocm"]))
@click.option("--python", default=RUNNING, show_default=True, help="The base image's Python minor.")
@matrix_option
def command(names: tuple[str, ...], python: str, matrix_file: Path | None) -> int:
    """Build the base image, or those named."""
    matrix_file = existing_matrix(matrix_file)
    settings = load_settings(matrix_file)
    root = matrix_file.parent.resolve() if matrix_file else Path.cwd()
    cache = Cache(cache_folder(settings), threading.Event())
    images = DockerBackend(BackendContext(settings, root, cache, Uv(cache))).images()
    for name in names or ["base"]:
        try:
            with engine_errors(f"build the {name} image"):
                if name == "base":
                    image = images.build_base(python, click.echo, from_debian=True)
                else:
                    image = images.build(images.dockerfile(name), {}, f"repromatrix-{name}:latest", click.echo)
        except CellError as error:
            click.echo(error.log, err=True)
            raise
        click.echo(f"built the {name} image, {image}")
    return 0
