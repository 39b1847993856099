"""The zygote's sys.stdout and sys.stderr, which its forks inherit."""

from __future__ import annotations

import io
import os
import sys
from typing import Any


def make_streams_for_pipes() -> None:
    """Replace both streams with ones that were opened on a pipe, as a job's output is.

    A stream remembers that /dev/null was seekable. On the job's pipe, `sys.stdout.reconfigure()` would then raise.
    """
    pipe_ends = os.pipe()
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        descriptor = stream.fileno()
        usual_target = os.dup(descriptor)
        os.dup2(pipe_ends[1], descriptor)
        replacement = _reopen(stream)
        os.dup2(usual_target, descriptor)
        os.close(usual_target)
        setattr(sys, name, replacement)
        setattr(sys, f"__{name}__", replacement)
    for end in pipe_ends:
        os.close(end)


def _reopen(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    raw = io.FileIO(stream.fileno(), "w", closefd=False)
    raw.name = stream.name
    binary: Any = raw if stream.write_through else io.BufferedWriter(raw)
    text = io.TextIOWrapper(binary, stream.encoding, stream.errors, "\n", stream.line_buffering, stream.write_through)
    vars(text).update(vars(stream))  # its `mode`
    return text
