"""Reading, writing and removing files."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from pathlib import Path


def decode(data: bytes) -> str:
    """Return the text of a file that a person saved, whichever encoding their editor or shell chose."""
    from charset_normalizer import from_bytes

    return str(from_bytes(data).best())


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
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if it holds read-only ones."""
    for inner, _, _ in os.walk(folder):
        with contextlib.suppress(OSError):
            Path(inner).chmod(0o755)
    shutil.rmtree(folder, ignore_errors=True)
