"""The options by which `plan`, `run` and `shell` say which cells they mean."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from repromatrix.cli.options import Command
from repromatrix.errors import InputError

backend_option = click.option("--backend", metavar="auto|docker|apptainer|local", help="What the cells run in.")


def cell_options(command: Command) -> Command:
    torch = click.option(
        "--torch",
        "torches",
        multiple=True,
        metavar="2.3.1,2.5.1",
        help="These versions, in place of the matrix's cells.",
    )
    interpreter = click.option(
        "--interpreter", "interpreters", multiple=True, metavar="PATH", help="This Python as it is, likewise."
    )
    return torch(interpreter(backend_option(command)))


def blocks_for(torches: Sequence[str], interpreters: Sequence[str]) -> list[Mapping[str, object]] | None:
    """None when the cells are the matrix file's."""
    blocks: list[Mapping[str, object]] = []
    if torches:
        blocks.append({"torch": [one.strip() for listed in torches for one in listed.split(",") if one.strip()]})
    if interpreters:
        from repromatrix.stack.demands import default_gpus
        from repromatrix.stack.host import detect_host

        gpus = {"gpus": "1"} if default_gpus(detect_host()) else {}
        blocks.append({"interpreter": [_interpreter(one) for one in interpreters], **gpus})
    return blocks or None


def given(**flags: object) -> dict[str, str]:
    return {name: str(value) for name, value in flags.items() if value is not None}


def _interpreter(written: str) -> str:
    if "${" in written or ("/" not in written and shutil.which(written)):
        return written
    path = Path(written).expanduser()
    if not shutil.which(path) and not shutil.which(path / "bin" / "python"):
        raise InputError(
            f"--interpreter {written}: there is no such program. Give the path of an environment's python."
        )
    return os.path.abspath(path)  # noqa: PTH100  # not resolved: a virtual environment's Python is a link
