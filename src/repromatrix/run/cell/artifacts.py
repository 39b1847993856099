"""Stores the files that a cell's jobs wrote, without their secrets."""

from __future__ import annotations

import base64
import itertools
import threading
from collections.abc import Sequence
from pathlib import Path

from repromatrix.incell.wire import MOST_ARTIFACT_BYTES, Artifact
from repromatrix.run.recorder import Recorder

_TOO_LARGE = f"it is unreadable, or over the {MOST_ARTIFACT_BYTES // 2**20} MiB that one process may leave"


class ArtifactStore:
    def __init__(self, run_folder: Path, recorder: Recorder) -> None:
        self.folder = run_folder / "artifacts" / recorder.record.id
        self.kept = 0
        self._recorder = recorder
        self._lock = threading.Lock()

    def add(self, artifacts: Sequence[Artifact]) -> None:
        for artifact in artifacts:
            if obstacle := self._keep(artifact):
                self._recorder.say(f"the artifact {artifact['path']} is not kept: {obstacle}")

    def _keep(self, artifact: Artifact) -> str | None:
        """Store one, or return why not."""
        mask = self._recorder.mask
        path = Path(mask.secrets(artifact["path"]))
        if path.is_absolute() or ".." in path.parts:
            return "it is outside the project"
        if artifact["content"] is None:
            return _TOO_LARGE
        content = base64.b64decode(artifact["content"])
        text = content.decode(errors="surrogateescape")
        masked = mask.secrets(text)
        if masked != text and b"\0" in content:  # a change of length would corrupt it
            return "it is binary, and holds a secret"
        try:
            self._write(path, masked.encode(errors="surrogateescape"))
        except OSError as error:
            return error.strerror
        if masked != text:
            self._recorder.say(f"secrets were masked in the artifact {path}")
        return None

    def _write(self, path: Path, content: bytes) -> None:
        with self._lock:
            file = _unused(self.folder / path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            self.kept += 1


def _unused(file: Path) -> Path:
    """Number the files of one name, as when a new process goes on after a crash. `coverage combine` finds these."""
    numbered = (file.with_name(f"{file.stem}.{number}{file.suffix}") for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([file], numbered) if not candidate.exists())
