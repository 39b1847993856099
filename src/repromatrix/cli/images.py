"""What `nox -s images` calls. It is not a public command."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.backends.docker.daemon import Daemon, docker_errors
from repromatrix.backends.docker.images import DockerImages
from repromatrix.backends.images import dockerfile_of
from repromatrix.cli.backend_context import backend_context
from repromatrix.cli.options import matrix_option
from repromatrix.envs.pythons import RUNNING
from repromatrix.errors import CellError, ExitCode

_BASE = "base"


@click.command("images")
@click.argument("names", nargs=-1, type=click.Choice([_BASE, "cuda", "rocm"]))
@click.option("--python", default=RUNNING, show_default=True, help="The base image's Python minor.")
@matrix_option
def command(names: tuple[str, ...], python: str, matrix_file: Path | None) -> int:
    """Build the base image, or those named."""
    context = backend_context(matrix_file)
    daemon = Daemon()
    daemon.require()
    images = DockerImages(daemon, context)
    for name in names or [_BASE]:
        try:
            image_id = _build(images, name, python, context.root)
        except CellError as error:
            click.echo(error.log, err=True)
            raise
        click.echo(f"built the {name} image, {image_id}")
    return ExitCode.OK


def _build(images: DockerImages, name: str, python: str, root: Path) -> str:
    with docker_errors(f"build the {name} image"):
        if name == _BASE:
            return images.build_base(python, click.echo, may_bootstrap=True)
        return images.build(dockerfile_of(name, root), {}, f"repromatrix-{name}:latest", click.echo)
