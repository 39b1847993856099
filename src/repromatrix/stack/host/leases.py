"""Leases on this host's GPUs, among the threads and processes of all its users.

A lease is a lock on a file named for the GPU, so the kernel frees it the moment its holder dies. Whoever waits keeps
a ticket that lists the GPUs it could use, and nobody takes a GPU that an older ticket lists. A cell takes all of its
GPUs or none. So nobody waits while holding one, and cells that want one cannot starve a cell that wants eight.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import secrets
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.stack.host.gpus import Gpu
from repromatrix.util.system import layout
from repromatrix.util.system.locks import open_to_lock, try_lock, unlock

log = logging.getLogger(__name__)

_DEFAULT_FOLDER = layout.FOLDER_OF_ALL_USERS / "repromatrix-leases"
_POLL_SECONDS = 0.05
_STOPPED_AFTER_SECONDS = 10  # a waiter under Ctrl-Z must not hold up the queue
_READABLE_BY_ALL = 0o644
_SHARED_FOLDER = 0o777 | stat.S_ISVTX  # like /tmp
_UNSAFE_IN_A_FILE_NAME = re.compile(r"[^\w-]")


@contextlib.contextmanager
def lease(eligible: Sequence[Gpu], count: int, cancelled: threading.Event) -> Iterator[list[Gpu]]:
    """Wait for `count` of the eligible GPUs, and hold them until the block ends."""
    gpus_by_key = {_key_of(gpu): gpu for gpu in eligible}
    if count > len(gpus_by_key):
        raise CellUnavailable(f"needs {count} GPUs, this host has {len(gpus_by_key)}")
    if not count:
        yield []
        return

    folder = Path(os.environ.get("REPROMATRIX_LEASES") or _DEFAULT_FOLDER)
    log.debug("waiting to lease %d of %d eligible GPUs", count, len(gpus_by_key))
    try:
        locks = _wait_for(folder, list(gpus_by_key), count, cancelled)
    except OSError as error:
        raise CellError(
            f"GPUs cannot be leased in {folder}: {error.strerror}. "
            "Set REPROMATRIX_LEASES to a local folder in which every user of these GPUs may write"
        ) from error
    try:
        log.debug("leased %s", ", ".join(locks))
        yield [gpus_by_key[key] for key in locks]
    finally:
        for lock in locks.values():
            lock.close()
        log.debug("released %s", ", ".join(locks))


def _key_of(gpu: Gpu) -> str:
    return _UNSAFE_IN_A_FILE_NAME.sub("_", gpu.uuid)


_open_locks: set[_Lock] = set()
_open_locks_guard = threading.Lock()


class _Lock:
    """An open file, which no forked child keeps open. A lock needs no right to write, so any user's file will do."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        with _open_locks_guard:
            self.descriptor = open_to_lock(path, flags)
            _open_locks.add(self)

    def take(self, *, shared: bool = False) -> bool:
        return try_lock(self.descriptor, shared=shared)

    def close(self) -> None:
        with _open_locks_guard:
            if self not in _open_locks:
                return
            _open_locks.remove(self)
            unlock(self.descriptor)  # a child on its way to exec still shares the file
            os.close(self.descriptor)


def _forget_locks_in_child() -> None:
    for lock in _open_locks:
        os.close(lock.descriptor)
    _open_locks.clear()
    _open_locks_guard.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_open_locks_guard.acquire,
        after_in_parent=_open_locks_guard.release,
        after_in_child=_forget_locks_in_child,
    )


def _wait_for(folder: Path, keys: Sequence[str], count: int, cancelled: threading.Event) -> dict[str, _Lock]:
    _make_shared_folder(folder)
    ticket = folder / f"{time.time_ns():020}-{secrets.token_hex(4)}.ticket"  # the names sort by age
    ticket_lock = _create_locked(ticket, "\n".join(keys))
    with contextlib.closing(ticket_lock):
        try:
            while not cancelled.is_set():
                reserved = _listed_by_older_tickets(ticket)
                unreserved = [key for key in keys if key not in reserved]
                locks = _take_all_or_none(folder, unreserved, count)
                if locks:
                    return locks
                cancelled.wait(_POLL_SECONDS)
                os.utime(ticket)  # shows that this waiter has not been stopped
        finally:
            ticket.unlink(missing_ok=True)
    raise CellUnavailable("the run ended while this cell waited for a GPU")


def _make_shared_folder(folder: Path) -> None:
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(_SHARED_FOLDER)


def _create_locked(path: Path, text: str) -> _Lock:
    """Create a file that is locked, filled and readable by all before anyone can see it.

    Raises FileExistsError if it is already there.
    """
    draft = path.with_name(f"{secrets.token_hex(8)}.draft")
    lock = _Lock(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        draft.chmod(_READABLE_BY_ALL)
        os.write(lock.descriptor, text.encode())
        lock.take()
        os.link(draft, path)
    except BaseException:
        lock.close()
        raise
    finally:
        draft.unlink()
    return lock


def _listed_by_older_tickets(own_ticket: Path) -> set[str]:
    keys: set[str] = set()
    for ticket in own_ticket.parent.glob("*.ticket"):
        if ticket.name >= own_ticket.name:
            continue
        # It may be served at any moment, and another user's dead ticket cannot be removed.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            keys.update(_reserved_by(ticket))
    return keys


def _reserved_by(ticket: Path) -> list[str]:
    """Return the keys that a ticket lists, unless its waiter is stopped or dead. Remove a dead waiter's."""
    with contextlib.closing(_Lock(ticket)) as lock:
        waiter_is_dead = lock.take(shared=True)
        if waiter_is_dead:
            ticket.unlink()
            return []
        silent_seconds = time.time() - os.fstat(lock.descriptor).st_mtime
        if silent_seconds >= _STOPPED_AFTER_SECONDS:
            return []
        return os.read(lock.descriptor, os.fstat(lock.descriptor).st_size).decode().split()


def _take_all_or_none(folder: Path, keys: Sequence[str], count: int) -> dict[str, _Lock]:
    if len(keys) < count:
        return {}
    locks = {}
    with contextlib.ExitStack() as unless_complete:
        for key in keys:
            lock = _take(folder / f"{key}.lock")
            if lock is None:
                continue
            locks[key] = lock
            unless_complete.callback(lock.close)
            if len(locks) == count:
                unless_complete.pop_all()
                return locks
    return {}


def _take(path: Path) -> _Lock | None:
    """Lock a GPU's file, creating it if need be. Return None if someone else has the GPU."""
    try:
        lock = _Lock(path)
    except FileNotFoundError:
        try:
            return _create_locked(path, "")
        except FileExistsError:
            return None
    if lock.take():
        return lock
    lock.close()
    return None
