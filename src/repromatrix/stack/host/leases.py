"""Leases on this host's GPUs, among the threads and processes of all its users.

A lease is a flock on a file named for the GPU, so the kernel frees it the moment its holder dies. Whoever waits keeps
a ticket that lists the GPUs it could use, and nobody takes a GPU that an older ticket lists. A cell takes all of its
GPUs or none. So nobody waits while holding one, and cells that want one cannot starve a cell that wants eight.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.stack.host import Gpu

_DEFAULT_FOLDER = "/tmp/repromatrix-leases"  # not TMPDIR, which differs from user to user
_POLL_SECONDS = 0.05
_STOPPED_AFTER_SECONDS = 10  # a waiter under Ctrl-Z must not hold up the queue

_open_locks: set[_Lock] = set()
_open_locks_guard = threading.Lock()


@contextlib.contextmanager
def lease(eligible: Sequence[Gpu], count: int, cancelled: threading.Event) -> Iterator[list[Gpu]]:
    """Waits for `count` of the eligible GPUs, and holds them until the block ends."""
    by_key = {re.sub(r"[^\w-]", "_", gpu.uuid): gpu for gpu in eligible}
    if count > len(by_key):
        raise CellUnavailable(f"needs {count} GPUs, this host has {len(by_key)}")
    folder = Path(os.environ.get("REPROMATRIX_LEASES") or _DEFAULT_FOLDER)
    try:
        held = _wait_for(folder, list(by_key), count, cancelled) if count else {}
    except OSError as error:
        raise CellError(
            f"GPUs cannot be leased in {folder}: {error.strerror}. "
            "Set REPROMATRIX_LEASES to a local folder in which every user of these GPUs may write"
        ) from error
    try:
        yield [by_key[key] for key in held]
    finally:
        for lock in held.values():
            lock.close()


class _Lock:
    """An open file, which no forked child keeps open. flock needs no right to write, so any user's file will do."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        with _open_locks_guard:
            self.descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)
            _open_locks.add(self)

    def take(self, kind: int = fcntl.LOCK_EX) -> bool:
        try:
            fcntl.flock(self.descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        with _open_locks_guard:
            if self in _open_locks:
                _open_locks.remove(self)
                fcntl.flock(self.descriptor, fcntl.LOCK_UN)  # a child on its way to exec still shares the file
                os.close(self.descriptor)


def _forget_locks_in_child() -> None:
    for lock in _open_locks:
        os.close(lock.descriptor)
    _open_locks.clear()
    _open_locks_guard.release()


os.register_at_fork(
    before=_open_locks_guard.acquire, after_in_parent=_open_locks_guard.release, after_in_child=_forget_locks_in_child
)


def _wait_for(folder: Path, keys: list[str], count: int, cancelled: threading.Event) -> dict[str, _Lock]:
    _make_shared_folder(folder)
    ticket = folder / f"{time.time_ns():020}-{secrets.token_hex(4)}.ticket"
    with contextlib.closing(_publish(ticket, "\n".join(keys))) as waiting:
        try:
            while not cancelled.is_set():
                promised = _listed_by_older_tickets(ticket)
                if held := _take_all_or_none(folder, [key for key in keys if key not in promised], count):
                    return held
                cancelled.wait(_POLL_SECONDS)
                os.utime(waiting.descriptor)
        finally:
            ticket.unlink(missing_ok=True)
    raise CellUnavailable("the run ended while this cell waited for a GPU")


def _make_shared_folder(folder: Path) -> None:
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)


def _publish(path: Path, text: str) -> _Lock:
    """Creates it locked, filled and readable by all before anyone can see it. FileExistsError if it is there."""
    draft = path.with_name(f"{secrets.token_hex(8)}.draft")
    lock = _Lock(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        os.fchmod(lock.descriptor, 0o644)
        os.write(lock.descriptor, text.encode())
        lock.take()
        os.link(draft, path)
    except BaseException:
        lock.close()
        raise
    finally:
        draft.unlink()
    return lock


def _listed_by_older_tickets(mine: Path) -> set[str]:
    keys: set[str] = set()
    for ticket in mine.parent.glob("*.ticket"):
        if ticket.name < mine.name:
            # It may be served at any moment, and another user's dead ticket cannot be removed.
            with contextlib.suppress(FileNotFoundError, PermissionError), contextlib.closing(_Lock(ticket)) as lock:
                if lock.take(fcntl.LOCK_SH):
                    ticket.unlink()
                elif time.time() - os.fstat(lock.descriptor).st_mtime < _STOPPED_AFTER_SECONDS:
                    keys.update(ticket.read_text().split())
    return keys


def _take_all_or_none(folder: Path, keys: list[str], count: int) -> dict[str, _Lock]:
    held: dict[str, _Lock] = {}
    with contextlib.ExitStack() as unless_complete:
        for key in keys if len(keys) >= count else ():
            if lock := _take(folder / f"{key}.lock"):
                held[key] = lock
                unless_complete.callback(lock.close)
            if len(held) == count:
                unless_complete.pop_all()
                return held
    return {}


def _take(path: Path) -> _Lock | None:
    try:
        lock = _Lock(path)
    except FileNotFoundError:
        try:
            return _publish(path, "")
        except FileExistsError:
            return None
    if lock.take():
        return lock
    lock.close()
    return None
