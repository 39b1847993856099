"""Reading, writing and removing files."""

from __future__ import annotations

import codecs
import contextlib
import math
import os
import secrets
import shutil
from pathlib import Path

# No legacy code page is among them. Any bytes are valid in one, so a guess could change a value unseen.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_STRAY_NULS = 0.05  # the share of NULs up to which text is UTF-8. In UTF-16, each ASCII character has one.


def decode(data: bytes) -> str:
    """Return the text of a file in UTF-8, UTF-16 or UTF-32, without its byte-order mark.

    A byte that does not decode becomes U+FFFD, so that the caller can refuse it where it matters. NULs are kept.
    """
    start, mark, rest = data.partition(codecs.BOM_UTF16_LE)
    if start and _is_utf_8(start) and not _is_utf_8(rest):  # PowerShell's `>>` appends UTF-16 even to a file in UTF-8
        return _decode_whole(start) + _decode_whole(mark + rest)
    return _decode_whole(data)


def _decode_whole(data: bytes) -> str:
    return data.decode(_encoding_of(data), "replace").lstrip("\ufeff")


def _is_utf_8(data: bytes) -> bool:
    return data.count(0) <= len(data) * _STRAY_NULS and not data.startswith(_UTF_16_MARKS)


def _encoding_of(data: bytes) -> str:
    # The library would take UTF-8 with one bad byte for UTF-16, and importing it would slow every command's start.
    if _is_utf_8(data):
        return "utf_8"

    from charset_normalizer import from_bytes

    whole_pairs = data[: len(data) - len(data) % 2]  # a shell may have added a one-byte newline
    readings = from_bytes(whole_pairs, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Its own ranking may prefer the wrong byte order, in which short ASCII text reads as Chinese.
    best = max(readings, key=lambda reading: _plausibility(str(reading)), default=None)
    return best.encoding if best else "utf_8"


def _plausibility(text: str) -> tuple[float, bool]:
    whitespace = text.count(" ") + text.count("\n")
    return whitespace / max(len(text), 1), text.isascii()


def read_if_present(path: Path) -> str:
    """Return a file's stripped text, or nothing if it is absent or forbidden, as much of sysfs is in a container."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def write_atomically(path: Path, text: str) -> None:
    """Write a file so that a reader sees all of it or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if it holds read-only ones."""
    for inner, _, _ in os.walk(folder):
        with contextlib.suppress(OSError):
            Path(inner).chmod(0o755)
    shutil.rmtree(folder, ignore_errors=True)
    for inner, _, names in os.walk(folder):  # Windows removes no read-only file
        for file in (Path(inner, name) for name in names):
            with contextlib.suppress(OSError):
                if not file.is_symlink():
                    file.chmod(0o644)
    shutil.rmtree(folder, ignore_errors=True)
