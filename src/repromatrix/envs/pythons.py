"""Finds a Python of a given minor version on this host."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from pathlib import Path

from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.util import versions

RUNNING = "{}.{}".format(*sys.version_info)


def installed_python(version: str, uv: Uv) -> str | None:
    running = "{}.{}.{}".format(*sys.version_info)
    if versions.starts_with(running, version) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    # uv sees only the version that pyenv has selected.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for folder in sorted(pyenv.glob("versions/3.*"), key=lambda path: versions.parts(path.name), reverse=True):
        if folder.name.replace(".", "").isdigit() and versions.starts_with(folder.name, version):
            return str(folder / "bin" / "python3")
    with contextlib.suppress(CellError):
        return uv.run("find Python", "python", "find", "--system", "--no-project", version).strip()
    return None


def may_download(uv: Uv) -> bool:
    return uv.environ.get("UV_PYTHON_DOWNLOADS", "automatic").lower() in ("automatic", "auto", "true")


def find_python(version: str, uv: Uv) -> str:
    """Lets uv download one if the host has none, unless the user has told uv not to."""
    found = installed_python(version, uv)
    if found is None and may_download(uv):
        with contextlib.suppress(CellError):
            uv.run("download Python", "python", "install", "--no-bin", version)
            found = installed_python(version, uv)
    if found is None:
        raise CellUnavailable(f"needs Python {version}, which this host lacks and uv could not download")
    return found
