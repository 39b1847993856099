"""Reads which releases a package index offers."""

from __future__ import annotations

import base64
import contextlib
import http.client
import urllib.error
import urllib.request
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit, urlunsplit

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

PATIENCE_SECONDS = 5


class IndexUnreachable(Exception):
    pass


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and "data-yanked" not in attributes:
            self.files.append(unquote(urlsplit(attributes.get("href") or "").path.rpartition("/")[2]))


def wheel_versions(index: str, package: str, python: str | None, machine: str) -> list[Version]:
    """Oldest first, of the Linux wheels for that machine and, if given, that Python minor."""
    links = _Links()
    links.feed(_fetch(f"{index.rstrip('/')}/{canonicalize_name(package)}/"))
    found = set()
    for file in links.files:
        with contextlib.suppress(InvalidWheelFilename):
            _, version, _, tags = parse_wheel_filename(file)
            for tag in tags:
                suits_machine = tag.platform == "any" or ("linux" in tag.platform and tag.platform.endswith(machine))
                suits_python = python is None or tag.abi in ("none", "abi3") or tag.abi.rstrip("m") == _abi(python)
                if suits_machine and suits_python:
                    found.add(version)
    return sorted(found)


def _abi(python: str) -> str:
    return "cp" + python.replace(".", "")


def _fetch(url: str) -> str:
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    address = urlunsplit(parts._replace(netloc=host)) + ("index.html" if parts.scheme == "file" else "")
    try:
        request = urllib.request.Request(address, headers={"Accept": "text/html", "User-Agent": "repromatrix"})
        if credentials:
            login = unquote(credentials if ":" in credentials else credentials + ":")
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
        with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as response:
            page: bytes = response.read()
    except urllib.error.HTTPError as error:
        error.close()
        if error.code in (403, 404):  # object stores answer 403 for a page that does not exist
            return ""
        raise IndexUnreachable(f"it answered {error.code}") from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise IndexUnreachable(str(getattr(error, "reason", error))) from error
    return page.decode("utf-8", "replace")
