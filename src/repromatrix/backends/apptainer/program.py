"""Finding the `apptainer` command, and building an image with it."""

from __future__ import annotations

import os
import shutil
import threading
from pathlib import Path

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.util.commands import run_tethered

_MAX_REASON_LENGTH = 400


def find_apptainer() -> str:
    """Return the command's path, or raise CellUnavailable."""
    path = shutil.which("apptainer")
    if path is None:
        raise CellUnavailable("Apptainer is not installed")
    return path


def search_path() -> str:
    """Return the PATH to run it with. conda's Apptainer looks there for the tools that lie beside it."""
    inherited = os.environ.get("PATH", os.defpath)
    own_folder = Path(find_apptainer()).resolve().parent
    return f"{inherited}:{own_folder}"


def build_sif(target: Path, build_spec: str, workdir: Path, cancelled: threading.Event) -> None:
    """Run `apptainer build TARGET BUILD_SPEC` in `workdir`. A build spec is an address, an archive or a folder."""
    environ = {"APPTAINER_TMPDIR": str(workdir), **os.environ, "PATH": search_path()}
    command = [find_apptainer(), "build", "--disable-cache"]
    usage = run_tethered([*command, "--help"], cancelled, environ=environ).stdout
    if "--mksquashfs-args" in usage:
        command.append("--mksquashfs-args=-Xcompression-level 1")  # compressing is most of a build's time
    done = run_tethered([*command, target, build_spec], cancelled, environ=environ, cwd=workdir)
    if done.returncode:
        last_error = done.stderr.rpartition("FATAL:")[2]
        cause = " ".join(last_error.split())[-_MAX_REASON_LENGTH:]
        raise CellError(f"Apptainer could not make the image: {cause}", done.stderr)
