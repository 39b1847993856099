"""Picks up the files that a job wrote in its copy of the project, before that is thrown away."""

from __future__ import annotations

import base64
import contextlib
from pathlib import Path

from ..wire import MOST_ARTIFACT_BYTES, Artifact


class Artifacts:
    def __init__(self, copy: str, patterns: list[str]) -> None:
        self._copy = Path(copy).resolve()
        self._patterns = patterns
        self._seen = self._stamps()

    def take(self) -> list[Artifact]:
        """Return the matching files that were written since the last call, or since the start."""
        earlier = self._seen
        self._seen = self._stamps()
        artifacts = []
        room = MOST_ARTIFACT_BYTES
        for file, stamp in sorted(self._seen.items()):
            if earlier.get(file) == stamp:
                continue
            content = _content(file, room)
            room -= len(content or b"")
            encoded = None if content is None else base64.b64encode(content).decode()
            artifacts.append(Artifact(path=file.relative_to(self._copy).as_posix(), content=encoded))
        return artifacts

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        for pattern in self._patterns:
            for match in self._copy.glob(pattern):
                for file in match.rglob("*") if match.is_dir() else [match]:
                    with contextlib.suppress(OSError):
                        if file.is_file() and self._copy in file.resolve().parents:  # a link may lead out
                            status = file.stat()
                            stamps[file] = (status.st_size, status.st_mtime_ns)
        return stamps


def _content(file: Path, room: int) -> bytes | None:
    with contextlib.suppress(OSError):
        if file.stat().st_size <= room:
            return file.read_bytes()
    return None
