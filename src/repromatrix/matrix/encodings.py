"""Byte-order marks, which Windows tools put at the start of what people save."""

from __future__ import annotations

import codecs

_MARKS = (  # UTF-32's marks start with UTF-16's, so they come first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def marked_encoding(data: bytes) -> str | None:
    """None for UTF-8, with or without its mark."""
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
