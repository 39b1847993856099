"""Private. The command line: one module for each command, imported only when it is called."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from repromatrix import __version__
from repromatrix.cli.options import require_linux
from repromatrix.errors import UserError

COMMANDS = {
    "init": "Write a matrix, a noxfile and the bundled repros here.",
    "plan": "List the cells, and which of them can run here.",
    "run": "Run the repros on the cells, and print the table.",
    "report": "Print a run in any format, or write the site.",
    "explain": "Say which axis separates failing cells from passing ones.",
    "diff": "Say what broke or was fixed between two runs.",
    "bisect": "Find the version at which an outcome changes.",
    "import": "Turn a pasted environment report into a matrix.",
    "doctor": "Check this machine, and print Markdown for a bug report.",
    "merge": "Join the runs of several machines into one.",
    "shell": "Open a shell inside a cell.",
    "clean": "Free the cache, and whatever a killed run left.",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (*COMMANDS, "images"):
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        try:
            command: click.Command = importlib.import_module(f"repromatrix.cli.{module}").command
        except ModuleNotFoundError as error:
            if error.name in sys.stdlib_module_names:  # such as fcntl, on Windows
                require_linux()
            raise
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="repromatrix")
def group() -> None:
    """Does this code work on that GPU stack, and if not, what do I change?"""


def invoke(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code, which is what the command's function returns."""
    try:
        return int(group.main(list(arguments), prog_name="repromatrix", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except (UserError, OSError) as error:
        if os.environ.get("REPROMATRIX_TRACEBACK"):
            raise
        click.echo(f"repromatrix: {error}", err=True)
        return error.exit_code if isinstance(error, UserError) else 1


def main() -> NoReturn:
    sys.exit(invoke(sys.argv[1:]))
