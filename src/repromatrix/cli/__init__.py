"""Private. The command line: one module for each command, imported only when it is called."""

from __future__ import annotations

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from repromatrix import __version__
from repromatrix.cli.options import verbose_option
from repromatrix.errors import ExitCode, UserError
from repromatrix.util import log as verbose_log

log = logging.getLogger(__name__)

COMMANDS = {
    "init": "Write a matrix, a noxfile and the bundled repros here.",
    "plan": "List the cells, and which of them can run here.",
    "run": "Run the repros on the cells, and print the table.",
    "report": "Print a run in any format, or write the site.",
    "explain": "Say which axis separates failing cells from passing ones.",
    "diff": "Say what broke or was fixed between two runs.",
    "compare": "Compare a repro's output, values, time or memory across the cells.",
    "bisect": "Find the version at which an outcome changes.",
    "triage": "Say on which releases a pasted issue reproduces, in a comment ready to post.",
    "shrink": "Cut a repro down, while it still shows the same thing.",
    "import": "Turn a pasted environment report into a matrix.",
    "doctor": "Check this machine, and print Markdown for a bug report.",
    "merge": "Join the runs of several machines into one.",
    "shell": "Open a shell inside a cell.",
    "clean": "Free the cache, and whatever a killed run left.",
}
HIDDEN_COMMANDS = ("images",)  # for `nox -s images`


class LazyCommands(click.Group):
    """Imports only the command that is called, which keeps the start quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and cmd_name not in HIDDEN_COMMANDS:
            return None
        command = _import_command(cmd_name)
        if not any(parameter.name == "verbose" for parameter in command.params):
            verbose_option(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _import_command(name: str) -> click.Command:
    module_name = "import_" if name == "import" else name
    command: click.Command = importlib.import_module(f"repromatrix.cli.{module_name}").command
    return command


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="repromatrix")
@verbose_option
def group() -> None:
    """Does this code work on that GPU stack, and if not, what do I change?"""


def invoke(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what the terminal cannot encode
    with verbose_log.for_one_command():
        exit_code = int(_run_command(arguments))
        log.debug("exit code %d", exit_code)
    return exit_code


def _run_command(arguments: Sequence[str]) -> int:
    """Return the command's own exit code, or report the error that stopped it."""
    try:
        return group.main(list(arguments), prog_name="repromatrix", standalone_mode=False) or ExitCode.OK
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    except (UserError, OSError) as error:
        if os.environ.get("REPROMATRIX_TRACEBACK"):
            raise
        click.echo(f"repromatrix: {error}", err=True)
        return error.exit_code if isinstance(error, UserError) else ExitCode.FAILED


def main() -> NoReturn:
    sys.exit(invoke(sys.argv[1:]))
