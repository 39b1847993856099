"""Options and output that several commands share."""

from __future__ import annotations

import json
import logging
import os
import platform
import shutil
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import click

from repromatrix import __version__
from repromatrix.backends import backend_choices
from repromatrix.errors import InputError
from repromatrix.incell.observed import LINUX, THIS_SYSTEM
from repromatrix.incell.wire import By
from repromatrix.util import log as verbose_log
from repromatrix.util.system.layout import PYTHON_IN_ENVIRONMENT

log = logging.getLogger(__name__)


Command = TypeVar("Command", bound=Callable[..., Any])


def _show_log(context: click.Context, parameter: click.Parameter, verbose: bool) -> None:
    if verbose:
        verbose_log.show()
        log.debug("%s, version %s, on Python %s", context.command_path, __version__, platform.python_version())


verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_log,
    help="Log each decision and each command to standard error.",
)
matrix_option = click.option(
    "-m",
    "--matrix",
    "matrix_file",
    type=click.Path(path_type=Path),
    help="The matrix file.  [default: matrix.yaml]",
)
results_option = click.option(
    "--results",
    type=click.Path(path_type=Path, file_okay=False),
    default="results",
    envvar="REPROMATRIX_RESULTS",
    show_default=True,
    help="The results folder.",
)
cells_option = click.option(
    "--cells",
    "selectors",
    multiple=True,
    metavar="ID|CONDITION",
    help="Only these cells. Repeat it to add more.",
)
torch_option = click.option(
    "--torch",
    "torches",
    multiple=True,
    metavar="2.3.1,2.5.1",
    help="These versions, in place of the matrix's cells.",
)
interpreter_option = click.option(
    "--interpreter",
    "interpreters",
    multiple=True,
    metavar="PATH",
    help="This Python as it is, likewise.",
)
backend_option = click.option("--backend", metavar="|".join(backend_choices()), help="What the cells run in.")


def format_option(*formats: str) -> Callable[[Command], Command]:
    """Return a --format option whose default is the first format."""
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


def by_option(*, default: By | None = None, help: str) -> Callable[[Command], Command]:
    return click.option(
        "--by",
        type=click.Choice([by.value for by in By]),
        default=default and default.value,
        show_default=True,
        callback=lambda context, parameter, value: value and By(value),
        help=help,
    )


def rerun_arguments(
    matrix_file: Path | None, torches: Sequence[str], interpreters: Sequence[str], flags: Mapping[str, str]
) -> list[str]:
    """Return the arguments that give the same cells and settings again."""
    pairs = [("-m", str(matrix_file))] if matrix_file else []
    pairs += [("--torch", torch) for torch in torches]
    pairs += [("--interpreter", interpreter) for interpreter in interpreters]
    pairs += [(f"--{name.replace('_', '-')}", value) for name, value in flags.items()]
    return list(chain.from_iterable(pairs))


def given(**flags: object) -> dict[str, str]:
    """Return the settings that flags gave, as text."""
    return {name: str(value) for name, value in flags.items() if value is not None}


def blocks_for(torches: Sequence[str], interpreters: Sequence[str]) -> list[Mapping[str, object]] | None:
    """Return the blocks that --torch and --interpreter stand for, or None if the cells are the matrix file's."""
    blocks: list[Mapping[str, object]] = []
    if torches:
        versions = [version.strip() for version in ",".join(torches).split(",")]
        blocks.append({"torch": [version for version in versions if version]})
    if interpreters:
        blocks += _interpreter_blocks(interpreters)
    return blocks or None


def _interpreter_blocks(interpreters: Sequence[str]) -> list[Mapping[str, object]]:
    """Return a block for each interpreter, with a GPU if the host has one for it."""
    from repromatrix.stack.host import detect_host
    from repromatrix.stack.torch_vendor import gpus_for_interpreter

    host = detect_host()
    blocks: list[Mapping[str, object]] = []
    for interpreter in dict.fromkeys(map(_checked_interpreter, interpreters)):
        block = {"interpreter": interpreter}
        if gpus_for_interpreter(_program_of(interpreter), host):
            block["gpus"] = "1"
        blocks.append(block)
    return blocks


def _program_of(interpreter: str) -> str:
    """Return the Python of an environment's folder, or else the interpreter itself."""
    path = os.path.expandvars(interpreter)
    return shutil.which(str(Path(path, PYTHON_IN_ENVIRONMENT))) or path


def _checked_interpreter(written: str) -> str:
    if "${" in written:
        return written
    if Path(written).name == written and shutil.which(written):
        return written
    path = Path(written).expanduser()
    if not shutil.which(str(path)) and not shutil.which(str(path / PYTHON_IN_ENVIRONMENT)):
        raise InputError(
            f"--interpreter {written}: there is no such program. Give the path of an environment's python."
        )
    return os.path.abspath(path)  # noqa: PTH100  # not resolved: a virtual environment's Python is a link


def require_linux(reason: str) -> None:
    """Refuse to go on elsewhere. Call it before importing code that only Linux has the modules for."""
    if THIS_SYSTEM != LINUX:
        raise InputError(f"{reason}.")


def print_document(text: str) -> None:
    """Print the text of a file. It is UTF-8 whatever the terminal is, since `>` makes a file of it."""
    click.echo(text.encode(errors="replace"), nl=False)


def hold_until_exit(run_folder: Path | None) -> None:
    """Keep the command's own run from being pruned before the command has shown it."""
    from repromatrix.results.retention import held

    assert run_folder is not None
    click.get_current_context().with_resource(held(run_folder))


def print_json(document: object) -> None:
    print_document(json.dumps(document, indent=2) + "\n")
