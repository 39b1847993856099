"""A repro's output. Of a flood, only the two ends are kept."""

from __future__ import annotations

import os

HEAD_BYTES = 64 * 1024
TAIL_BYTES = 192 * 1024
_LONGEST_WORD = 4096


class CappedLog:
    def __init__(self) -> None:
        self._head = b""
        self._tail = bytearray()
        self._total_bytes = 0

    def add(self, data: bytes) -> None:
        self._total_bytes += len(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]

    def text(self) -> str:
        head = self._head
        tail = bytes(self._tail)
        if len(head) + len(tail) == self._total_bytes:
            return _decode(head + tail)
        # Cut at white space, because half of a secret would slip past the masking.
        head = _without_last_word(head)
        tail = _without_first_word(tail)
        left_out = self._total_bytes - len(head) - len(tail)
        notice = f"\n[repromatrix: {left_out} bytes of output left out]\n".encode()
        return _decode(head + notice + tail)


def _without_last_word(data: bytes) -> bytes:
    end = max(data.rfind(b"\n"), data.rfind(b" "), len(data) - _LONGEST_WORD)
    return data[:end]


def _without_first_word(data: bytes) -> bytes:
    cuts = [data.find(b"\n"), data.find(b" "), _LONGEST_WORD]
    start = min(cut for cut in cuts if cut >= 0)
    return data[start:]


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace").replace(os.linesep, "\n")
