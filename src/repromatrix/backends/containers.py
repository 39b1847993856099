"""What a cell's container looks like from inside, whichever backend runs it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from repromatrix.backends import variables
from repromatrix.backends.protocol import ENTRY, INCELL, Access
from repromatrix.errors import CellError
from repromatrix.matrix.settings import Mount, Settings

TMPDIR = "/run/repromatrix"  # writable; the cell makes its scratch folder here
VARIABLES = {**variables.MINIMAL, "TMPDIR": TMPDIR, "PYTHONNOUSERSITE": "1"}

# An image may call its Python by either name. If it has neither, the shell's error names python3.
_RUN_PYTHON = 'exec "$(command -v python3 || command -v python || echo python3)" "$@"'


def entry_command(arguments: Sequence[str]) -> list[str]:
    """Return the command that runs `entry.py ARGUMENTS` with the image's Python."""
    return ["/bin/sh", "-c", _RUN_PYTHON, "sh", str(ENTRY), *arguments]


def require_mounts(settings: Settings) -> None:
    for mount in settings.mounts:
        if not mount.host.exists():
            raise CellError(f"mounts: {mount.host} does not exist")


def read_only_mounts(access: Access) -> list[Mount]:
    """Return mounts for the in-cell code and the given folders, at the paths that they have on the host."""
    return [Mount(folder, str(folder)) for folder in (INCELL, *access.folders)]


def by_destination(mounts: Iterable[Mount]) -> dict[str, Mount]:
    """Return the mounts by their path in the container. Of two with the same path, the later one is kept."""
    return {mount.inside: mount for mount in mounts}
