"""SIF files, which are Apptainer's images, and how they are kept in the cache."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends.apptainer.program import build_sif
from repromatrix.backends.heartbeat import heartbeat
from repromatrix.backends.protocol import Say
from repromatrix.envs.cache import Cache, key_of
from repromatrix.errors import CellError
from repromatrix.util.files import remove_tree, write_atomically

log = logging.getLogger(__name__)

_MAGIC = b"SIF_MAGIC"
_MAGIC_OFFSET = 32
_HEADER_BYTES = 32768  # holds an id that no other build has
# The files of a cache entry.
_IMAGE_FILE = "image.sif"
_DIGEST_FILE = "digest"


@dataclass(frozen=True)
class Sif:
    path: Path
    digest: str  # Docker's id if it was made from Docker's image

    @classmethod
    def from_file(cls, path: Path) -> Sif:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if not header.startswith(_MAGIC, _MAGIC_OFFSET):
            raise CellError(f"{path.name} is not a SIF file")
        return cls(path, f"sif:{hashlib.sha256(header).hexdigest()}")


@dataclass(frozen=True)
class Origin:
    """What a SIF file is made from."""

    fetch: Callable[[Path], str]  # may put files in the given folder, and returns a build spec for `apptainer build`
    docker_id: str | None = None  # of the Docker image that it exports


class SifCache:
    """It remembers which entry answered each request, so a compute node needs neither Docker nor a network.

    A request is a key that stands for what a cell asked for. An entry cannot be evicted until `held` closes.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def remembers(self, request: str) -> bool:
        return self._remembered_key(request) is not None

    def recall(self, request: str, held: contextlib.ExitStack) -> Sif | None:
        """Return the file that last answered the request, if it is still there."""
        key = self._remembered_key(request)
        if key is None:
            return None
        log.debug("using %s, which the cache remembers for %s", key, request)
        try:
            return self._hold(key, _refuse_to_build, held)
        except FileNotFoundError:  # it was evicted a moment ago
            return None

    def make(self, request: str, origin: Origin, say: Say, held: contextlib.ExitStack) -> Sif:
        """Return a file made from `origin`, building it unless the cache has it, and remember it for the request."""
        key = key_of("image", origin.docker_id or request)
        sif = self._hold(key, lambda draft: self._build(draft, origin, say), held)
        if self._remembered_key(request) != key:
            write_atomically(self._choice_file(request), json.dumps({"entry": key}))
        return sif

    def _hold(self, key: str, build: Callable[[Path], None], held: contextlib.ExitStack) -> Sif:
        entry = held.enter_context(self._cache.use(key, build))
        digest = (entry / _DIGEST_FILE).read_text(encoding="utf-8")
        return Sif(entry / _IMAGE_FILE, digest)

    def _build(self, draft: Path, origin: Origin, say: Say) -> None:
        workdir = draft / "work"
        workdir.mkdir()
        build_spec = origin.fetch(workdir)
        say("making a SIF file of the image")
        with heartbeat(say, "making a SIF file"):
            build_sif(draft / _IMAGE_FILE, build_spec, workdir, self._cache.cancelled)
        digest = origin.docker_id or Sif.from_file(draft / _IMAGE_FILE).digest
        (draft / _DIGEST_FILE).write_text(digest, encoding="utf-8")
        remove_tree(workdir)

    def _remembered_key(self, request: str) -> str | None:
        try:
            choice = json.loads(self._choice_file(request).read_bytes())
        except (OSError, ValueError):
            return None
        key = str(choice["entry"])
        return key if self._cache.has(key) else None

    def _choice_file(self, request: str) -> Path:
        return self._cache.root / "choices" / f"{request}.json"


def _refuse_to_build(draft: Path) -> None:
    raise FileNotFoundError
