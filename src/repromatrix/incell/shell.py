"""A shell, or one command, with what a repro of this cell would have."""

from __future__ import annotations

import json
import shutil
import signal
import subprocess
import sys

from . import workspace
from .scratch import scratch_folder


def main(setup_file: str) -> None:
    with open(setup_file) as file:
        setup = json.load(file)
    signal.signal(signal.SIGINT, lambda *_: None)  # it is the shell's
    with scratch_folder() as scratch:
        _, environ = workspace.set_up(scratch, setup)
        workspace.prepend(environ, "PYTHONPATH", setup["jobs"]["spare_pytest"])
        environ["PS1"] = "({REPROMATRIX_CELL}) $ ".format(**environ)
        # Without start-up files, which would put the host's own Python first on PATH again.
        shell = ["bash", "--norc"] if shutil.which("bash", path=environ["PATH"]) else ["sh"]
        command = setup["program"] or shell
        try:
            code = subprocess.call(command, env=environ, cwd=setup["jobs"]["root"])
        except OSError as error:
            print(f"{command[0]}: {error.strerror}", file=sys.stderr)
            code = 127
    sys.exit(code if code >= 0 else 128 - code)
