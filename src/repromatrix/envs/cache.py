"""The shared cache: folders that are built once, then read-only, and never removed while in use.

Each entry has two locks. KEY.use is shared by all who use the entry, and taken whole to remove it. KEY.build belongs
to the one process that fills its draft.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import secrets
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from repromatrix.errors import Cancelled
from repromatrix.matrix.settings import Settings
from repromatrix.util.files import remove_tree
from repromatrix.util.system import layout, locks

log = logging.getLogger(__name__)

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_DIGEST_LENGTH = 12
_POLL_SECONDS = 0.1


def cache_folder(settings: Settings) -> Path:
    if settings.cache:
        return settings.cache.resolve()
    return (layout.users_caches() / "repromatrix").resolve()


def key_of(label: str, *parts: object) -> str:
    """Return the label with a digest of the parts. Any change to either makes users' caches go cold."""
    text = json.dumps(parts, sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"{label}-{digest[:_DIGEST_LENGTH]}"


class Cache:
    def __init__(self, root: Path, cancelled: threading.Event) -> None:
        self.root = root
        self.entries = root / "environments"
        self.drafts = root / "drafts"
        self.cancelled = cancelled

    def has(self, key: str) -> bool:
        return (self.entries / key).is_dir()

    @contextlib.contextmanager
    def use(self, key: str, build: Callable[[Path], None]) -> Iterator[Path]:
        """Keep an entry from eviction until the block ends.

        If it is missing, `build` fills a draft, which takes the entry's name only when it is whole.
        """
        entry = self.entries / key
        with self.lock(f"{key}.use", shared=True):
            if entry.is_dir():
                log.debug("cache hit: %s", key)
            else:
                log.debug("cache miss: %s", key)
                self._build_once(entry, build)
            with contextlib.suppress(OSError):  # another user's cache may be ours to read only
                os.utime(entry)
            yield entry

    def _build_once(self, entry: Path, build: Callable[[Path], None]) -> None:
        with self.lock(f"{entry.name}.build"):
            if entry.is_dir():
                log.debug("%s was built by another cell or run meanwhile", entry.name)
                return
            draft = self._draft_for(entry)
            draft.mkdir(parents=True)
            self.entries.mkdir(exist_ok=True)
            try:
                build(draft)
                _make_contents_read_only(draft)
                draft.rename(entry)
                entry.chmod(entry.stat().st_mode & ~_WRITE_BITS)
            finally:
                remove_tree(draft)

    def _draft_for(self, entry: Path) -> Path:
        return self.drafts / f"{entry.name}.{secrets.token_hex(4)}"

    def remove_if_idle(self, entry: Path) -> bool:
        with self.try_lock(f"{entry.name}.use") as is_idle:
            if not is_idle or not entry.is_dir():
                return False
            self.drafts.mkdir(exist_ok=True)
            entry.chmod(0o755)
            # Renamed first, so that a half-removed entry is never taken for a whole one.
            draft = entry.rename(self._draft_for(entry))
            remove_tree(draft)
            return True

    def remove_abandoned_drafts(self) -> None:
        for draft in self.drafts.glob("*"):
            key, _, _ = draft.name.rpartition(".")
            with self.try_lock(f"{key}.build") as is_abandoned:
                if is_abandoned:
                    log.debug("removing the abandoned draft %s", draft.name)
                    remove_tree(draft)

    def oldest_first(self) -> list[Path]:
        """Return the entries, least recently used first."""
        last_used = {}
        for entry in self.entries.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                last_used[entry] = entry.stat().st_mtime
        return sorted(last_used, key=lambda entry: last_used[entry])

    def size(self) -> int:
        """Return the bytes that our own parts of the folder take. Hard links count once."""
        return layout.disk_bytes(links=[self.entries, self.drafts], originals=self.root / "uv")

    @contextlib.contextmanager
    def lock(self, name: str, *, shared: bool = False) -> Iterator[None]:
        """Wait for a lock, unless the run is cancelled."""
        while True:
            with self.try_lock(name, shared=shared) as is_ours:
                if is_ours:
                    yield
                    return
            if self.cancelled.wait(_POLL_SECONDS):
                raise Cancelled

    @contextlib.contextmanager
    def try_lock(self, name: str, *, shared: bool = False) -> Iterator[bool]:
        """Take a lock if it is free, and yield whether it was."""
        path = self.root / "locks" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        may_write = os.access(path, os.W_OK) or not path.exists()
        with path.open("a+" if may_write else "r") as file:
            yield locks.try_lock(file.fileno(), shared=shared)


def _make_contents_read_only(top: Path) -> None:
    """Forbid writes: the files are hard links, so a write to one would change it in every environment."""
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = f"{folder}/{name}"  # for 20,000 files, Path objects would cost a second
            mode = os.lstat(path).st_mode
            if mode & _WRITE_BITS and not stat.S_ISLNK(mode):
                os.chmod(path, mode & ~_WRITE_BITS)  # noqa: PTH101
