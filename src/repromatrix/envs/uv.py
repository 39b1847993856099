"""Calls to uv."""

from __future__ import annotations

import copy
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.envs.cache import Cache
from repromatrix.envs.packages import python_in, site_folder
from repromatrix.errors import CellError
from repromatrix.util.commands import run_tethered
from repromatrix.util.system import layout
from repromatrix.util.text import URL_CREDENTIALS

INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")  # the first that is set wins
UV_LOCK = "uv"  # shared while uv runs, and taken whole to remove things from its cache

# These would change what is installed, or where.
_DROPPED_VARIABLES = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONPYCACHEPREFIX",
    "PYTHONDONTWRITEBYTECODE",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_TORCH_BACKEND",
    "UV_COMPILE_BYTECODE",
    "UV_NO_CACHE",
)
_START_OF_ERROR = re.compile(r"^\s*(error:|\N{MULTIPLICATION SIGN})", re.MULTILINE)
_BOX_DRAWING = re.compile(r"[\u2500-\u257f\u25b6]+")  # the lines and arrows of uv's tree of causes
_LONGEST_REASON = 400


@dataclass(frozen=True)
class Install:
    """One call of `uv pip install`."""

    doing: str  # completes "could not ..."
    environment: Path
    requirements: Sequence[str]
    options: Sequence[str] = ()
    overrides: Sequence[str] = ()
    constraints: Sequence[str] = ()
    torch_indexes: Sequence[str] = ()  # folders of PyTorch's index, to use beside the default one
    other_python: str | None = None  # to start in place of the environment's, which would run the .pth files in it


class Uv:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.folder = cache.root / "uv"
        self.environ = _environ_for_uv(self.folder)
        index = _index_in(os.environ)
        if index:
            self.environ["UV_DEFAULT_INDEX"] = index
        self.index_identity = URL_CREDENTIALS.sub("", index)  # part of every cache key

    def with_modules(self, names: Sequence[str], variables: Mapping[str, str]) -> Uv:
        """Return a copy that runs with the variables of these modules, and has cache keys of its own.

        A module's Python may not even start without them, and what is compiled with them suits no other cell.
        """
        uv = copy.copy(self)
        uv.environ = dict(self.environ)
        for name, value in variables.items():
            if name != "PYTHONPATH":
                uv.environ[name] = value
        uv.index_identity = " ".join([self.index_identity, *names])
        return uv

    def run(self, doing: str, *arguments: str | Path, environ: Mapping[str, str] | None = None) -> str:
        """Run uv and return its output. If it fails, raise CellError("could not DOING: ...")."""
        with self.cache.lock(UV_LOCK, shared=True):
            process = self._call(arguments, environ or {})
        if process.returncode:
            raise CellError(f"could not {doing}: {_reason(process.stderr)}", process.stderr)
        return process.stdout

    def make_environment(self, python: str, folder: Path) -> None:
        self.run(
            "make an environment",
            "venv",
            "--quiet",
            "--no-project",
            *layout.ENVIRONMENT_OPTIONS,
            "--python",
            python,
            folder,
        )

    def install(self, install: Install) -> None:
        arguments: list[str | Path] = ["--python", python_in(install.environment)]
        if install.other_python:
            arguments = ["--python", install.other_python, "--target", site_folder(install.environment)]
        arguments += install.options
        for index in install.torch_indexes:
            arguments += ["--index", index]
        if install.torch_indexes:
            # All are the user's choice. PyTorch's holds old copies of common packages, which must not win.
            arguments += ["--index-strategy", "unsafe-best-match"]
        with tempfile.TemporaryDirectory() as folder:
            arguments += _file_option("overrides", install.overrides, Path(folder))
            arguments += _file_option("constraints", install.constraints, Path(folder))
            self.run(install.doing, "pip", "install", *arguments, "--", *install.requirements)

    def newest(self, requirement: str, python: str) -> str:
        """Return the version that the default index would give."""
        pin = self._compile(f"find {requirement}", requirement, "--no-deps", "--python", python)
        _, _, version = pin.strip().rpartition("==")
        return version

    def has_wheel(self, requirement: str, environment: Path) -> bool:
        """Whether the default index can meet it for this environment's Python without building anything."""
        doing = f"find {requirement}"
        options = ["--no-deps", "--python", str(python_in(environment))]
        try:
            self._compile(doing, requirement, *options, "--only-binary=:all:")
        except CellError:
            self._compile(doing, requirement, *options)  # this raises if the trouble is with the index
            return False
        return True

    def default_index(self) -> str:
        """Return the URL of the index that the user's configuration of uv points to."""
        from_variables = self.environ.get("UV_DEFAULT_INDEX")
        if from_variables:
            return from_variables
        output = self._compile("read uv's settings", "", "--emit-index-url", "--python", sys.executable)
        _option, url, *_ = output.split()
        return url

    def forget(self, packages: Sequence[str]) -> None:
        """Remove packages from uv's cache. The caller holds UV_LOCK."""
        if packages:
            self._call(["cache", "clean", "--quiet", *packages], {})

    def _compile(self, doing: str, requirements: str, *options: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "requirements.in")
            file.write_text(requirements, encoding="utf-8")
            return self.run(doing, "pip", "compile", "--no-header", "--no-annotate", *options, file)

    def _call(self, arguments: Sequence[str | Path], environ: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        return run_tethered(
            [_find_uv(), *arguments],
            self.cache.cancelled,
            environ={**self.environ, **environ},
            cwd=self.cache.root,  # so that no project's own uv settings apply
        )


def _environ_for_uv(uv_cache: Path) -> dict[str, str]:
    environ = dict(os.environ)
    for name in _DROPPED_VARIABLES:
        environ.pop(name, None)
    environ.update(
        UV_CACHE_DIR=str(uv_cache),
        UV_LINK_MODE="hardlink",
        UV_NO_WRAP="1",
        NO_COLOR="1",
    )
    environ.setdefault("UV_SYSTEM_CERTS", "1")  # a company's certificate authority is only in that store
    return environ


def _index_in(environ: Mapping[str, str]) -> str:
    for name in INDEX_VARIABLES:
        if environ.get(name):
            return environ[name]
    return ""


def _file_option(option: str, lines: Sequence[str], folder: Path) -> list[str]:
    """Write the lines to a file in `folder`, and return the arguments that give it to uv."""
    if not lines:
        return []
    file = folder / option
    file.write_text("\n".join(lines), encoding="utf-8")
    return [f"--{option}", file.as_uri()]  # uv splits a plain path at spaces


def _find_uv() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        program = shutil.which("uv")
    if program is None:
        raise CellError("uv is needed to build environments: `pip install uv`, or use an `interpreter` cell")
    return program


def _reason(stderr: str) -> str:
    """Return the first paragraph of uv's error, on one line."""
    start = _START_OF_ERROR.search(stderr)
    error = stderr[start.end() :] if start else stderr
    paragraph, _, _ = error.partition("\n\n")
    words = _BOX_DRAWING.sub(" ", paragraph).split()
    return " ".join(words)[:_LONGEST_REASON] or "uv gave no reason"
