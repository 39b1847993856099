"""The addresses of the site's pages. They depend only on names, so a link still works after the next run."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

DIGEST_LENGTH = 10
READABLE_LENGTH = 60
_UNSAFE = re.compile(r"[^A-Za-z0-9]+")


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Return a name that is safe in an address and as a file's, and distinct even where files' names ignore case."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:DIGEST_LENGTH]
    readable = _UNSAFE.sub("-", name)[-READABLE_LENGTH:].strip("-")
    if not readable:
        return digest
    return f"{readable}-{digest}"


def repro_page(repro: str) -> str:
    return f"repros/{slug(repro)}.html"


def file_page(file: str) -> str:
    return f"repros/{slug(file)}-cases.html"


def log_file(log: str) -> str:
    name = log.rpartition("/")[2].removesuffix(".log")
    return f"logs/{slug(name)}.txt"
