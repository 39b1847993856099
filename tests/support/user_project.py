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

OUR_RUNNERS = ("PYTEST_", "NOX_", "REPROMATRIX_NOX_")  # these tests themselves run under pytest and nox
OFFLINE = {"REPROMATRIX_PULL": "never", "REPROMATRIX_TORCH_INDEX": "none", "UV_PYTHON_DOWNLOADS": "never"}


class UserProject:
    def __init__(self, folder, **environ):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(OUR_RUNNERS)}
        self.environ = {**inherited, **OFFLINE, "REPROMATRIX_BACKEND": "local", **environ}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *arguments, program=(sys.executable, "-m", "repromatrix"), **environ):
        pipe = subprocess.PIPE
        command = [*map(str, program), *map(str, arguments)]
        environ = {**self.environ, **environ}
        return subprocess.Popen(command, cwd=self.folder, env=environ, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    def call(self, *arguments, expect=None, stdin="", **options):
        with self.start(*arguments, **options) as process:
            try:
                output, errors = process.communicate(stdin, timeout=900)
            finally:
                process.kill()
        assert "Traceback (most recent call last):\n  File" not in errors, errors
        assert expect in (None, process.returncode), f"exit {process.returncode}\n{errors}\n{output}"
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def run(self, *arguments, **options):
        done = self.call("run", *arguments, "--format", "json", **options)
        assert done.stdout, done.stderr
        return Report(done, self.folder / "results")

    def report(self, *arguments):
        return Report(self.call("report", *arguments, "--format", "json", expect=0), self.folder / "results")

    def stored_text(self):
        files = (path for path in (self.folder / "results").rglob("*") if path.is_file())
        return "\n".join(path.read_text(encoding="utf-8") for path in files)


class Report:
    def __init__(self, done, folder):
        self.exit_code, self.progress = done.returncode, done.stderr
        self.document = json.loads(done.stdout)
        self.cells = {cell["id"]: cell for cell in self.document["cells"]}
        self.results = self.document["results"]
        self._folder = folder

    @property
    def cell(self):
        (only,) = self.cells.values()
        return only

    def by_name(self, field, cell=None):
        """Keyed by the test's name, or the script's."""
        results = [result for result in self.results if cell in (None, result["cell"])]
        named = {_name(result["repro"]): result[field] for result in results}
        assert len(named) == len(results), "names repeat"
        return named

    def outcomes(self, cell=None):
        return self.by_name("outcome", cell)

    def log(self, name):
        return (self._folder / self.by_name("log")[name]).read_text(encoding="utf-8")


def _name(repro):
    return repro.partition("::")[2] or Path(repro).name


def new_marker():
    return f"marker-{secrets.token_hex(6)}"


def processes_with(marker):
    """Those, in containers too, whose command line or variables hold the marker."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if marker.encode() in (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes():
                found.append(int(folder.name))
    return found


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
