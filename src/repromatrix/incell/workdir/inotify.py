"""The kernel's reports of what happens to files. See inotify(7)."""

from __future__ import annotations

import fcntl
import os
import struct
import termios
from typing import NamedTuple, Protocol

from ..system.processes.linux import libc

MODIFY = 0x2
ATTRIB = 0x4
CLOSE_WRITE = 0x8
OPEN = 0x20
MOVED_FROM = 0x40
MOVED_TO = 0x80
CREATE = 0x100
DELETE = 0x200
IS_FOLDER = 0x40000000

_OVERFLOW = 0x4000
_WATCH_ENDED = 0x8000
_EXCLUDE_UNLINKED = 0x04000000
_ADD_TO_MASK = 0x20000000
_HEADER = struct.Struct("iIII")  # watch, mask, cookie, length of the name
_INTEGER = struct.Struct("i")


class Listener(Protocol):
    def notice(self, path: str, mask: int) -> None:
        """Take one event."""

    def lose_track(self) -> None:
        """Learn that events were, or will be, missed."""


class _Subscription(NamedTuple):
    listener: Listener
    path: str  # what the listener calls the watched file or folder
    mask: int


class Inotify:
    """One instance serves the whole cell, since a user may have only 128."""

    def __init__(self) -> None:
        descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.descriptors = [descriptor] if descriptor >= 0 else []
        self._subscriptions: dict[int, set[_Subscription]] = {}

    def watch(self, absolute_path: str, listener: Listener, path: str, mask: int) -> None:
        """Tell the listener about a file, or about a folder and its entries, under the name `path`."""
        watch = -1
        for descriptor in self.descriptors:
            flags = mask | _EXCLUDE_UNLINKED | _ADD_TO_MASK
            watch = libc.inotify_add_watch(descriptor, os.fsencode(absolute_path), flags)
        if watch < 0:
            listener.lose_track()
            return
        self._subscriptions.setdefault(watch, set()).add(_Subscription(listener, path, mask))

    def forget(self, listener: Listener) -> None:
        for watch in list(self._subscriptions):
            subscriptions = self._subscriptions.get(watch, set())
            subscriptions -= {entry for entry in subscriptions if entry.listener is listener}
            if not subscriptions:
                libc.inotify_rm_watch(self.descriptors[0], watch)
                self.read()  # each removal is an event too, and the queue must not overflow

    def read(self) -> None:
        """Hand every waiting event to its listeners."""
        for event in self._take():
            self._deliver(event)

    def open_unnoticed(self, absolute_path: str) -> int:
        """Open a file for reading, and keep that from the listeners."""
        self.read()
        descriptor = os.open(absolute_path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        name = os.path.basename(absolute_path)
        for event in self._take():
            if event.mask != OPEN or event.name != name:
                self._deliver(event)
        return descriptor

    def close(self) -> None:
        self._subscriptions.clear()
        while self.descriptors:
            os.close(self.descriptors.pop())

    def _take(self) -> list[_Event]:
        """Return the events that wait at this moment. To read until none is left might never end beside a busy job."""
        for descriptor in self.descriptors:
            answer = fcntl.ioctl(descriptor, termios.FIONREAD, bytes(_INTEGER.size))
            (waiting_bytes,) = _INTEGER.unpack(answer)
            if waiting_bytes:
                return _parse(os.read(descriptor, waiting_bytes))
        return []

    def _deliver(self, event: _Event) -> None:
        if event.mask & _OVERFLOW:
            for subscriptions in self._subscriptions.values():
                for subscription in subscriptions:
                    subscription.listener.lose_track()
        elif event.mask & _WATCH_ENDED:
            self._subscriptions.pop(event.watch, None)
        else:
            for listener, path, mask in self._subscriptions.get(event.watch, ()):
                if event.mask & mask:
                    listener.notice(os.path.join(path, event.name) if event.name else path, event.mask)


class _Event(NamedTuple):
    watch: int
    mask: int
    name: str  # empty if it is about the watched file or folder itself


def _parse(data: bytes) -> list[_Event]:
    events = []
    offset = 0
    while offset < len(data):
        watch, mask, _, length = _HEADER.unpack_from(data, offset)
        offset += _HEADER.size
        name = data[offset : offset + length].rstrip(b"\0")
        offset += length
        events.append(_Event(watch, mask, os.fsdecode(name)))
    return events
