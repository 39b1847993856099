"""A shell, or one command, with what a repro of this cell would have."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys

from .scratch import scratch_folder
from .system import layout
from .wire import ShellSetup
from .workspace import make_workspace, prepend

# Exit statuses, as a shell gives them.
_COMMAND_NOT_FOUND = 127
_SIGNAL_BASE = 128


def main(setup_file: str) -> None:
    with open(setup_file) as file:
        setup: ShellSetup = json.load(file)
    # Ctrl-C is for the shell. SIG_IGN would be inherited by it, while a handler is not.
    signal.signal(signal.SIGINT, lambda *_: None)
    with scratch_folder() as scratch:
        environ = make_workspace(scratch, setup).environ
        prepend(environ, "PYTHONPATH", setup["jobs"]["spare_pytest"])
        environ["REPROMATRIX_SHELL"] = "1"  # tells repro/conftest.py that our pytest plugin is absent
        shell = layout.interactive_shell(environ, prompt=f"({environ['REPROMATRIX_CELL']})")
        status = _run(setup["program"] or shell, environ, setup["jobs"]["root"])
    sys.exit(status)


def _run(command: list[str], environ: dict[str, str], folder: str) -> int:
    program, *arguments = command
    if not os.path.dirname(program):  # Windows would search our PATH, and not the cell's
        program = shutil.which(program, path=environ["PATH"]) or program
    try:
        code = subprocess.call([program, *arguments], env=environ, cwd=folder)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return _COMMAND_NOT_FOUND
    if code < 0:
        return _SIGNAL_BASE + abs(code)
    return code
