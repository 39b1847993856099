"""The files that a build may copy, packed as `docker build` would give them to the engine."""

from __future__ import annotations

import contextlib
import io
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from repromatrix.util.files import read_if_present


@contextlib.contextmanager
def context_archive(dockerfile: Path, text: str) -> Iterator[IO[bytes]]:
    """Yield a tar file of the Dockerfile's folder, in which the Dockerfile holds `text`."""
    data = text.encode()
    entry = tarfile.TarInfo(dockerfile.name)
    entry.size = len(data)
    with tempfile.TemporaryFile() as file:
        # BuildKit takes an archive that starts with an extended header for a Dockerfile, so this entry comes first.
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.addfile(entry, io.BytesIO(data))
            for name in _other_files(dockerfile):
                archive.add(dockerfile.parent / name, name, recursive=False, filter=_owned_by_root)
        file.seek(0)
        yield file


def _other_files(dockerfile: Path) -> list[str]:
    from docker.utils import exclude_paths

    folder = dockerfile.parent
    own_rules = read_if_present(folder / f"{dockerfile.name}.dockerignore")
    lines = [line.strip() for line in (own_rules or read_if_present(folder / ".dockerignore")).splitlines()]
    patterns = [line for line in lines if line and not line.startswith("#")]
    return sorted(exclude_paths(folder, patterns, dockerfile.name) - {dockerfile.name})


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
