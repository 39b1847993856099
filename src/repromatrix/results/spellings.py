"""The forms in which programs print a secret."""

from __future__ import annotations

import base64
import contextlib
import html
import json
import os
import re
import shlex
from urllib.parse import quote, quote_plus

_BASE64_GROUP_BYTES = 3
_BASE64_DIGIT_BITS = 6
_FEWEST_BASE64_DIGITS = 5  # fewer turn up in ordinary words
_PERCENT_ESCAPE = re.compile(r"%[0-9A-F]{2}")
_NOT_IN_WORD = re.compile(r"\W")
_NOT_IN_SLUG = re.compile(r"[^A-Za-z0-9]+")


def escaped(secret: str) -> set[str]:
    """Return the secret itself, and what it becomes inside a repr, a test's id, JSON, a URL, HTML or a command."""
    data = os.fsencode(secret)
    in_html = html.escape(secret)
    spellings = {
        secret,
        *_in_literal_or_url(secret),
        ascii(secret)[1:-1],
        repr(data)[2:-1],
        data.decode("ascii", "backslashreplace"),
        in_test_id(secret),
        quote(data),
        quote_plus(data),
        _PERCENT_ESCAPE.sub(lambda escape: escape[0].lower(), quote(data, safe="")),
        in_html,
        in_html.replace("&#x27;", "&#39;").replace("&quot;", "&#34;"),  # as Jinja and Go write it
        in_html.encode("ascii", "xmlcharrefreplace").decode(),
        html.escape(secret, quote=False),
    }
    for spelling in list(spellings):  # a repr is often printed inside another
        spellings |= _in_literal_or_url(spelling)
    if "'" in secret:
        spellings.add(shlex.quote(secret)[1:-1])
    return spellings


def in_test_id(text: str) -> str:
    """Return a parameter as pytest writes it in a test's id."""
    return text.encode("unicode_escape").decode()


def _in_literal_or_url(text: str) -> set[str]:
    in_json = json.dumps(text)[1:-1]
    return {
        repr(text)[1:-1],
        repr(text + '"')[1:-2],  # beside a double quote, a single one is escaped
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(text, ensure_ascii=False)[1:-1],
        quote(text, safe="", errors="replace"),
    }


def encoded(secret: str) -> set[str]:
    """Return the secret in hexadecimal and in base64."""
    encodings = {os.fsencode(secret)}
    with contextlib.suppress(UnicodeEncodeError):
        encodings.add(secret.encode("latin-1"))  # as requests sends a password
    spellings = set()
    for data in encodings:
        for digits in (data.hex(), data.hex(" "), data.hex(":")):
            spellings |= {digits, digits.upper()}
        for digits in _in_base64(data):
            url_safe = digits.replace("+", "-").replace("/", "_")
            spellings |= {digits, url_safe, quote(digits, safe="")}
    return spellings


def _in_base64(data: bytes) -> set[str]:
    """Return the digits that depend on the data alone, for each place at which it can start in a longer text."""
    spellings = set()
    for offset in range(_BASE64_GROUP_BYTES):
        digits = base64.b64encode(bytes(offset) + data).decode()
        first = offset + 1 if offset else 0
        end = 8 * (offset + len(data)) // _BASE64_DIGIT_BITS
        in_the_middle = digits[first:end]
        at_the_end = digits[first:]
        spellings |= {in_the_middle, at_the_end, at_the_end.rstrip("=")}
    return {digits for digits in spellings if len(digits) >= _FEWEST_BASE64_DIGITS}


def slugs(secret: str) -> set[str]:
    """Return what the secret becomes in a file's name. pytest names `tmp_path` after the test's id."""
    spellings = set()
    for text in (secret, in_test_id(secret)):
        slug = _NOT_IN_SLUG.sub("_", text).strip("_")
        spellings |= {_NOT_IN_WORD.sub("_", text), slug, slug.replace("_", "-")}
    # What is mostly filler says nothing of the secret, and would match rules and indentation.
    return {slug for slug in spellings if 2 * sum(map(str.isalnum, slug)) > len(secret)}
