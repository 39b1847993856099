"""Calls to uv."""

from __future__ import annotations

import copy
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from repromatrix.envs.cache import Cache
from repromatrix.errors import CellError
from repromatrix.util.commands import run_tethered
from repromatrix.util.text import URL_CREDENTIALS

# These would change what is installed, or where.
DROPPED = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE")
DROPPED_FOR_UV = ("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND", "UV_COMPILE_BYTECODE", "UV_NO_CACHE")
INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
LONGEST_REASON = 400


class Uv:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.folder = cache.root / "uv"
        self.environ = {name: value for name, value in os.environ.items() if name not in DROPPED + DROPPED_FOR_UV}
        self.environ.update(UV_CACHE_DIR=str(self.folder), UV_LINK_MODE="hardlink", UV_NO_WRAP="1", NO_COLOR="1")
        self.environ.setdefault("UV_SYSTEM_CERTS", "1")  # a company's certificate authority is only in that store
        index = next(filter(None, map(self.environ.get, INDEX_VARIABLES)), "")
        if index:
            self.environ["UV_DEFAULT_INDEX"] = index
        self.index_identity = URL_CREDENTIALS.sub("", index)

    def with_modules(self, names: Sequence[str], variables: Mapping[str, str]) -> Uv:
        """A module's Python may not even start without its variables, and what is compiled with them is its own."""
        uv = copy.copy(self)
        uv.environ = {**self.environ, **{name: value for name, value in variables.items() if name != "PYTHONPATH"}}
        uv.index_identity = " ".join([self.index_identity, *names])
        return uv

    def run(self, doing: str, *arguments: str | Path, environ: Mapping[str, str] | None = None) -> str:
        with self.cache.lock("uv", fcntl.LOCK_SH):
            done = self._call(arguments, environ or {})
        if done.returncode:
            raise CellError(f"could not {doing}: {_cause(done.stderr)}", done.stderr)
        return done.stdout

    def make_environment(self, python: str, folder: Path) -> None:
        self.run("make an environment", "venv", "--quiet", "--no-project", "--python", python, folder)

    def install(
        self, doing: str, environment: Path, requirements: Sequence[str], *options: str, **lists: Sequence[str]
    ) -> None:
        """Each of `lists`, such as `overrides`, is the option of that name with a file of those lines."""
        with tempfile.TemporaryDirectory() as folder:
            files: list[str] = []
            for option, lines in lists.items():
                if lines:
                    Path(folder, option).write_text("\n".join(lines), encoding="utf-8")
                    files += [f"--{option}", Path(folder, option).as_uri()]  # uv splits a plain path at spaces
            python = environment / "bin" / "python"
            self.run(doing, "pip", "install", "--python", python, *options, *files, "--", *requirements)

    def newest(self, requirement: str, python: str) -> str:
        """The version that the default index would give."""
        pins = self._compile(f"find {requirement}", requirement, "--no-deps", "--python", python)
        return pins.strip().rpartition("==")[2]

    def default_index(self) -> str:
        """Wherever the user's configuration of uv points."""
        return (
            self.environ.get("UV_DEFAULT_INDEX")
            or self._compile("read uv's settings", "", "--emit-index-url").split()[1]
        )

    def forget(self, packages: Sequence[str]) -> None:
        """The caller holds the "uv" lock."""
        if packages:
            self._call(["cache", "clean", "--quiet", *packages], {})

    def _compile(self, doing: str, requirements: str, *options: str) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".in") as file:
            file.write(requirements)
            file.flush()
            return self.run(doing, "pip", "compile", "--no-header", "--no-annotate", *options, file.name)

    def _call(self, arguments: Sequence[str | Path], environ: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        # From the cache's folder, so that no project's own uv settings apply.
        command = [_program(), *arguments]
        return run_tethered(command, self.cache.cancelled, environ={**self.environ, **environ}, cwd=self.cache.root)


def _program() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        program = shutil.which("uv")
    if program is None:
        raise CellError("uv is needed to build environments: `pip install uv`, or use an `interpreter` cell")
    return program


def _cause(errors: str) -> str:
    start = re.search(r"^\s*(error:|\N{MULTIPLICATION SIGN})", errors, re.MULTILINE)
    text = errors[start.end() :] if start else errors
    text = re.sub(r"[\u2500-\u257f\u25b6]+", " ", text.partition("\n\n")[0])
    return " ".join(text.split())[:LONGEST_REASON] or "uv gave no reason"
