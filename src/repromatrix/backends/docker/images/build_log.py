"""What a build has done so far, read from the events that the engine sends.

BuildKit's are protocol buffers: StatusResponse, in api/services/control/control.proto of its source. Podman's are text.
"""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from repromatrix.backends.protocol import Say
from repromatrix.util.text import COLOUR_CODE, last_line, plain

_TRACE_EVENT = "moby.buildkit.trace"
_PODMAN_STEP = re.compile(r"(\[\d+/\d+\] )?STEP \d")
_LINE_WIDTH = 160

# Field numbers.
_STATUS_STEPS = 1
_STATUS_LOGS = 3
_STEP_DIGEST = 1
_STEP_NAME = 3
_STEP_CACHED = 4
_STEP_STARTED = 5
_LOG_TEXT = 4

_LENGTH_DELIMITED = 2  # a wire type. These messages have only one other, the varint


class BuildLog:
    """It says each step that is not in the engine's cache, as the step starts."""

    def __init__(self, say: Say) -> None:
        self._say = say
        self._pieces: list[str] = []
        self._seen_steps: set[bytes] = set()
        self.last_output = ""  # one line, of the latest step

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def read(self, event: Mapping[str, Any]) -> None:
        if event.get("id") == _TRACE_EVENT:
            self._read_status(base64.b64decode(event.get("aux") or ""))
        elif text := event.get("stream"):
            self._add_output(text)
            if _PODMAN_STEP.match(text):
                self._say(plain(text.strip(), _LINE_WIDTH))

    def _read_status(self, message: bytes) -> None:
        status = _fields(message)
        for step in status[_STATUS_STEPS]:
            self._read_step(_fields(step))
        for entry in status[_STATUS_LOGS]:
            for text in _fields(entry)[_LOG_TEXT]:
                self._add_output(text.decode("utf-8", "replace"))

    def _read_step(self, step: Mapping[int, list[bytes]]) -> None:
        digest = b"".join(step[_STEP_DIGEST])
        if not step[_STEP_STARTED] or digest in self._seen_steps:
            return
        self._seen_steps.add(digest)
        name = " ".join(b"".join(step[_STEP_NAME]).decode("utf-8", "replace").split())
        self._pieces.append(f"{name}\n")
        self.last_output = ""
        if _is_work_of_the_dockerfile(name) and not step[_STEP_CACHED]:
            self._say(plain(name, _LINE_WIDTH))

    def _add_output(self, text: str) -> None:
        self._pieces.append(text)
        if line := last_line(COLOUR_CODE.sub("", text).replace("\r", "\n")):
            self.last_output = plain(line, _LINE_WIDTH)


def _is_work_of_the_dockerfile(step_name: str) -> bool:
    """Whether it is like "[2/5] RUN make", and not like "[internal] load metadata" or "[1/5] FROM debian"."""
    place, _, instruction = step_name.partition("] ")
    return "/" in place and instruction.upper().startswith(("RUN ", "COPY ", "ADD "))


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """Return the values of a protocol buffer, by field number. A field that is zero or false has none."""
    fields = defaultdict(list)
    data = iter(message)
    while key := _varint(data):
        number, wire_type = divmod(key, 8)
        value = _varint(data)
        if wire_type == _LENGTH_DELIMITED:
            fields[number].append(bytes(next(data) for _ in range(value)))
        else:
            fields[number].append(str(value).encode())
    return fields


def _varint(data: Iterator[int]) -> int:
    """Read a number that has seven bits in each byte, the lowest first. Return 0 at the end of the data."""
    value = 0
    for position, byte in enumerate(data):
        has_more, bits = divmod(byte, 128)
        value += bits << (7 * position)
        if not has_more:
            break
    return value
