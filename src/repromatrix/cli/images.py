"""What `nox -s images` calls. It is not a public command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from repromatrix.backends import ONLY_ON_LINUX
from repromatrix.backends.images import base_tag, dockerfile_of
from repromatrix.cli.backend_context import backend_context
from repromatrix.cli.options import matrix_option, require_linux
from repromatrix.envs.pythons import RUNNING
from repromatrix.errors import CellError, ExitCode, InputError

if TYPE_CHECKING:
    from repromatrix.backends.docker.images import DockerImages

_BASE = "base"


@click.command("images")
@click.argument("names", nargs=-1, type=click.Choice([_BASE, "cuda", "rocm"]))
@click.option("--python", default=RUNNING, show_default=True, help="The base image's Python minor.")
@click.option("--build-arg", "assignments", multiple=True, metavar="NAME=VALUE", help="Set an ARG of the Dockerfile.")
@click.option("--tag", help="The image's name, in place of the usual one.")
@matrix_option
def command(
    names: tuple[str, ...], python: str, assignments: tuple[str, ...], tag: str | None, matrix_file: Path | None
) -> int:
    """Build the base image, or those named."""
    require_linux(ONLY_ON_LINUX["docker"])
    from repromatrix.backends.docker.daemon import Daemon, docker_errors
    from repromatrix.backends.docker.images import DockerImages

    if tag and len(names) > 1:
        raise InputError("--tag names one image. Build the others with a command of their own")
    arguments = _build_arguments(assignments)
    context = backend_context(matrix_file)
    daemon = Daemon()
    daemon.require()
    images = DockerImages(daemon, context)
    for name in names or [_BASE]:
        try:
            with docker_errors(f"build the {name} image"):
                image_id = _build(images, name, python, arguments, tag, context.root)
        except CellError as error:
            click.echo(error.log, err=True)
            raise
        click.echo(f"built the {name} image, {image_id}")
    return ExitCode.OK


def _build_arguments(assignments: Sequence[str]) -> dict[str, str]:
    arguments = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not name or not equals:
            raise InputError(f"--build-arg takes NAME=VALUE, such as BASE_IMAGE=debian:12, and got {assignment!r}")
        arguments[name] = value
    return arguments


def _build(images: DockerImages, name: str, python: str, arguments: dict[str, str], tag: str | None, root: Path) -> str:
    from repromatrix.backends.docker.images import BASE_LABELS

    dockerfile = dockerfile_of(name, root)
    if name != _BASE:
        return images.build(dockerfile, arguments, tag or f"repromatrix-{name}:latest", click.echo)
    if not arguments and not tag:  # only then may Debian's packages stand in for the Dockerfile
        return images.build_base(python, click.echo, may_bootstrap=True)
    python = arguments.get("PYTHON", python)
    return images.build(dockerfile, {**arguments, "PYTHON": python}, tag or base_tag(python), click.echo, BASE_LABELS)
