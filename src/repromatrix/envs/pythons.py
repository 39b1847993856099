"""Finds a Python of a given version on this host."""

from __future__ import annotations

import logging
import os
import sys
import sysconfig
from pathlib import Path

from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.util import versions

log = logging.getLogger(__name__)

RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"


def find_python(version: str, uv: Uv) -> str:
    """Return the path of such a Python. If the host has none, uv downloads one, unless the user has told it not to."""
    python = installed_python(version, uv)
    if python is None and may_download(uv):
        python = _download(version, uv)
    if python is None:
        raise CellUnavailable(f"needs Python {version}, which this host lacks and uv could not download")
    return python


def installed_python(version: str, uv: Uv) -> str | None:
    """Return the path of such a Python, which is never a shim or a virtual environment's."""
    python = _running_python(version) or _pyenv_python(version) or _python_known_to_uv(version, uv)
    log.debug("Python %s: %s", version, python or "not installed")
    return python


def may_download(uv: Uv) -> bool:
    setting = uv.environ.get("UV_PYTHON_DOWNLOADS", "automatic")
    return setting.lower() in ("automatic", "auto", "true")


def _running_python(version: str) -> str | None:
    running = f"{RUNNING}.{sys.version_info.micro}"
    is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
    if is_free_threaded or not versions.starts_with(running, version):
        return None
    outside_any_environment = getattr(sys, "_base_executable", sys.executable)
    return os.path.realpath(outside_any_environment)


def _pyenv_python(version: str) -> str | None:
    """Return the newest that pyenv has installed, whether or not it is selected.

    uv and python-discovery both see only the selected ones. Selecting the others for python-discovery would mean
    running pyenv and then each Python, while the names of the folders already give the answer.
    """
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    suitable = []
    for folder in root.glob("versions/3.*"):
        is_plain_release = folder.name.replace(".", "").isdigit()  # not 3.13.0t, 3.14-dev or a virtual environment
        if is_plain_release and versions.starts_with(folder.name, version):
            suitable.append(folder)
    if not suitable:
        return None
    newest = max(suitable, key=lambda folder: versions.parts(folder.name))
    return str(newest / "bin" / "python3")


def _python_known_to_uv(version: str, uv: Uv) -> str | None:
    try:
        output = uv.run("find Python", "python", "find", "--system", "--no-project", version)
    except CellError:
        return None
    return output.strip()


def _download(version: str, uv: Uv) -> str | None:
    try:
        uv.run("download Python", "python", "install", "--no-bin", version)
    except CellError as error:
        log.debug("%s", error)
        return None
    return installed_python(version, uv)
