"""What a builder is given."""

from __future__ import annotations

import contextlib
import io
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from repromatrix.backends.dockerfile import Dockerfile
from repromatrix.util.files import read_if_present

NETWORK = "host"  # behind a proxy or a VPN, the bridge often reaches nothing


@dataclass(frozen=True)
class BuildRequest:
    """The engine already has every image that it uses, so that no builder needs a login."""

    path: Path
    dockerfile: Dockerfile
    tag: str
    arguments: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    has_frontend: bool = False  # the engine has the image of its `# syntax=` line

    @contextlib.contextmanager
    def archive(self) -> Iterator[IO[bytes]]:
        """Yield the Dockerfile's folder as a tar file, with the files and owners that `docker build` would send."""
        text = self.dockerfile.text if self.has_frontend else self.dockerfile.without_frontend()
        data = text.encode()
        entry = tarfile.TarInfo(self.path.name)
        entry.size = len(data)
        with tempfile.TemporaryFile() as file:
            # BuildKit takes an archive that starts with an extended header for a Dockerfile, so this entry is first.
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
                archive.addfile(entry, io.BytesIO(data))
                for name in self._other_files():
                    archive.add(self.path.parent / name, name, recursive=False, filter=_owned_by_root)
            file.seek(0)
            yield file

    def _other_files(self) -> list[str]:
        from docker.utils import exclude_paths

        folder = self.path.parent
        name = self.path.name
        rules = read_if_present(folder / f"{name}.dockerignore") or read_if_present(folder / ".dockerignore")
        lines = [line.strip() for line in rules.splitlines()]
        patterns = [line for line in lines if line and not line.startswith("#")]
        return sorted(exclude_paths(folder, patterns, name) - {name})


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
