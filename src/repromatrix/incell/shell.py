"""A shell, or one command, with what a repro of this cell would have."""

from __future__ import annotations

import json
import shutil
import signal
import subprocess
import sys

from .scratch import scratch_folder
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
        environ["PS1"] = f"({environ['REPROMATRIX_CELL']}) $ "
        environ["REPROMATRIX_SHELL"] = "1"  # tells repro/conftest.py that our pytest plugin is absent
        command = setup["program"] or _interactive_shell(environ["PATH"])
        status = _run(command, environ, setup["jobs"]["root"])
    sys.exit(status)


def _interactive_shell(search_path: str) -> list[str]:
    if shutil.which("bash", path=search_path):
        return ["bash", "--norc"]  # start-up files would put the host's own Python first on PATH again
    return ["sh"]


def _run(command: list[str], environ: dict[str, str], folder: str) -> int:
    try:
        code = subprocess.call(command, env=environ, cwd=folder)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return _COMMAND_NOT_FOUND
    if code < 0:
        return _SIGNAL_BASE + abs(code)
    return code
