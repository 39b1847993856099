"""The shared cache: folders that are built once, then read-only, and never removed while in use."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import secrets
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from repromatrix.errors import Cancelled
from repromatrix.matrix.settings import Settings
from repromatrix.util.files import remove_tree

WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def cache_folder(settings: Settings) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "repromatrix"
    return (settings.cache or default).resolve()


def key_of(label: str, *parts: object) -> str:
    return f"{label}-{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]}"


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
        """`build` fills a draft, which takes the entry's name only when whole."""
        entry = self.entries / key
        with self.lock(f"{key}.use", fcntl.LOCK_SH):
            if not entry.is_dir():
                with self.lock(f"{key}.build", fcntl.LOCK_EX):
                    if not entry.is_dir():
                        self._build(entry, build)
            with contextlib.suppress(OSError):  # another user's cache may be ours to read only
                os.utime(entry)
            yield entry

    def _build(self, entry: Path, build: Callable[[Path], None]) -> None:
        draft = self.drafts / f"{entry.name}.{secrets.token_hex(4)}"
        draft.mkdir(parents=True)
        self.entries.mkdir(exist_ok=True)
        try:
            build(draft)
            _make_contents_read_only(draft)
            draft.rename(entry)
            entry.chmod(entry.stat().st_mode & ~WRITE_BITS)
        finally:
            remove_tree(draft)

    def remove_if_idle(self, entry: Path) -> bool:
        with self.try_lock(f"{entry.name}.use") as idle:
            if not idle or not entry.is_dir():
                return False
            # Renamed first, so that a half-removed entry is never taken for a whole one.
            self.drafts.mkdir(exist_ok=True)
            entry.chmod(0o755)
            remove_tree(entry.rename(self.drafts / f"{entry.name}.{secrets.token_hex(4)}"))
            return True

    def remove_abandoned_drafts(self) -> None:
        for draft in self.drafts.glob("*"):
            with self.try_lock(f"{draft.name.rpartition('.')[0]}.build") as abandoned:
                if abandoned:
                    remove_tree(draft)

    def oldest_first(self) -> list[Path]:
        used = {}
        for entry in self.entries.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                used[entry] = entry.stat().st_mtime
        return sorted(used, key=used.__getitem__)

    def size(self) -> int:
        """Of what is ours in the folder. Hard links count once."""
        blocks = {}
        for part in (self.entries, self.drafts, self.root / "uv"):
            for folder, _, names in os.walk(part):
                for name in names:
                    with contextlib.suppress(FileNotFoundError):
                        status = os.lstat(f"{folder}/{name}")
                        blocks[status.st_ino] = status.st_blocks
        return sum(blocks.values()) * 512

    @contextlib.contextmanager
    def lock(self, name: str, mode: int) -> Iterator[None]:
        while True:
            with self.try_lock(name, mode) as held:
                if held:
                    yield
                    return
            if self.cancelled.wait(0.1):
                raise Cancelled

    @contextlib.contextmanager
    def try_lock(self, name: str, mode: int = fcntl.LOCK_EX) -> Iterator[bool]:
        path = self.root / "locks" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+" if os.access(path, os.W_OK) or not path.exists() else "r") as file:
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
                held = True
            except BlockingIOError:
                held = False
            yield held


def _make_contents_read_only(top: Path) -> None:
    """Files are hard links, so a write to one would change it in every environment."""
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = f"{folder}/{name}"
            mode = os.lstat(path).st_mode
            if mode & WRITE_BITS and not stat.S_ISLNK(mode):
                os.chmod(path, mode & ~WRITE_BITS)  # noqa: PTH101  # 20,000 files: Path objects would cost a second
