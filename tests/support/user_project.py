"""A user's folder, and the real command line run in it."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import textwrap
import time
from pathlib import Path

NOT_INHERITED = ("PYTEST_", "NOX_", "REPROMATRIX_NOX_")  # these tests themselves run under pytest and nox
OFFLINE = {"REPROMATRIX_PULL": "never", "REPROMATRIX_TORCH_INDEX": "none", "UV_PYTHON_DOWNLOADS": "never"}
REPROMATRIX = (sys.executable, "-m", "repromatrix")


class UserProject:
    """Upper-case keyword arguments, here and to the methods that run a command, are environment variables."""

    program = REPROMATRIX

    def __init__(self, folder, **environ):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        self.environ = {**inherited, **OFFLINE, "REPROMATRIX_BACKEND": "local", **environ}

    def write(self, name, text):
        """Write dedented text to a file, and return its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *arguments, program=None, **environ):
        """Start a command, and return its process."""
        return subprocess.Popen(
            [str(word) for word in (*(program or self.program), *arguments)],
            cwd=self.folder,
            env={**self.environ, **environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )

    def call(self, *arguments, expect=None, stdin="", **options):
        """Run a command to its end. It must print no traceback, and exit with `expect` if that is given."""
        with self.start(*arguments, **options) as process:
            try:
                output, errors = process.communicate(stdin, timeout=900)
            finally:
                process.kill()
        assert "Traceback (most recent call last):\n  File" not in errors, errors
        if expect is not None:
            assert process.returncode == expect, f"exit {process.returncode}\n{errors}\n{output}"
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def run(self, *arguments, **options):
        """Call `repromatrix run`, and return what it reported."""
        done = self.call("run", *arguments, "--format", "json", **options)
        assert done.stdout, done.stderr
        return Report(done, self.folder / "results")

    def report(self, *arguments):
        """Call `repromatrix report`, and return what it reported."""
        done = self.call("report", *arguments, "--format", "json", expect=0)
        return Report(done, self.folder / "results")

    def stored_text(self):
        """Return the text of every file under results/."""
        files = [path for path in (self.folder / "results").rglob("*") if path.is_file()]
        return "\n".join(path.read_text(encoding="utf-8") for path in files)


class Report:
    """What a finished command printed with `--format json`."""

    def __init__(self, done, folder):
        self.exit_code = done.returncode
        self.progress = done.stderr
        self.document = json.loads(done.stdout)
        self.cells = {cell["id"]: cell for cell in self.document["cells"]}
        self.results = self.document["results"]
        self._folder = folder

    @property
    def cell(self):
        """The only cell."""
        (cell,) = self.cells.values()
        return cell

    def by_name(self, field, cell=None):
        """Return one field of every result, or of one cell's, by the test's name or the script's."""
        values = {}
        for result in self.results:
            if cell is None or result["cell"] == cell:
                name = _short_name(result["repro"])
                assert name not in values, "names repeat"
                values[name] = result[field]
        return values

    def outcomes(self, cell=None):
        return self.by_name("outcome", cell)

    def log(self, name):
        path = self._folder / self.by_name("log")[name]
        return path.read_text(encoding="utf-8")


def _short_name(repro):
    file, _, test = repro.partition("::")
    return test or Path(file).name


def new_marker():
    """Return a word that no running process holds, for use with `processes_with`."""
    return f"marker-{secrets.token_hex(6)}"


def processes_with(marker):
    """Return the ids of the processes, in containers too, whose command line or variables hold the marker."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command_line = (folder / "cmdline").read_bytes()
            variables = (folder / "environ").read_bytes()
            if marker.encode() in command_line + variables:
                pids.append(int(folder.name))
    return pids


def eventually(condition, seconds):
    """Whether `condition()` comes true within the time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
