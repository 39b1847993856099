"""Which commit a project's folder holds."""

from __future__ import annotations

import subprocess
from pathlib import Path

from repromatrix.util.commands import log_command

COMMIT_LENGTH = 7
_COMMIT_LINE = "# branch.oid "


def commit_of(folder: Path) -> str | None:
    """Return "1a2b3c4", or "1a2b3c4 with changes" if a tracked file differs. None if git cannot say."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    log_command(command)
    try:
        status = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None

    lines = status.stdout.decode(errors="replace").splitlines()
    commit = lines[0].removeprefix(_COMMIT_LINE)
    if commit == "(initial)":
        return None
    has_changes = any(not line.startswith("#") for line in lines)
    return commit[:COMMIT_LENGTH] + (" with changes" if has_changes else "")
