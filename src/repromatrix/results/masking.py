"""Keeps secrets, the user's name and the host's paths out of everything that is stored."""

from __future__ import annotations

import getpass
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from repromatrix.results.records import Absence
from repromatrix.util.text import URL_CREDENTIALS

_SHORTEST_SECRET = 4  # masking "1" would wreck a log and hide nothing
_FOLDER_DIGEST_LENGTH = 4
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")  # the same on every host, so they give nothing away

_PATH_START = r"(?<![\w.~>-])"  # not in the middle of another path
_PATH_END = r"(?![\w.-])"  # not in the middle of a name
_NEVER = "(?!)"  # a pattern that matches nothing
# "/tmp/cell-abcd1234/7" in "/tmp/cell-abcd1234/7/out.pt"
_SCRATCH = re.compile(_PATH_START + r"(/[\w.-]+)*/cell-\w{8}(/\d+)?(?=/)")
# "/opt/a" and "/opt/b" in "PATH=/opt/a:/opt/b", and nothing in "https://host/a"
_ABSOLUTE_PATH = re.compile(r"(?<![^\s:=,;'\"(])/(?!/)[^\s:,;'\")]+")


class Mask:
    """`secrets` maps a value to the label that replaces it, and `folders` does the same for paths.

    A folder whose label is "" makes the paths in it relative.
    """

    def __init__(self, secrets: Mapping[str, str], folders: Mapping[str, str]) -> None:
        home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises if the user has none)
        self._secret_labels = _secret_labels(secrets)
        self._folder_labels = _folder_labels({home: "~", **folders})
        any_folder = _any_of(self._folder_labels)
        self._secret_pattern = re.compile(_any_of(self._secret_labels))
        self._folder_pattern = re.compile(f"{_PATH_START}(?P<folder>{any_folder})(?P<slash>/|{_PATH_END})")
        self._user_pattern = re.compile(f"(?<=/){_user_name_pattern()}{_PATH_END}")

    def secrets(self, text: str) -> str:
        """Mask secrets alone, for text that is shown and not stored."""
        text = self._secret_pattern.sub(self._secret_label, text)
        return URL_CREDENTIALS.sub("***", text)

    def text(self, text: str) -> str:
        """Mask a log or a message. A path outside the known folders is the repro's own text, and stays."""
        if isinstance(text, Absence):
            return text
        may_name_scratch = "/cell-" in text  # far quicker than the pattern
        text = self.secrets(text)
        if may_name_scratch:
            text = _SCRATCH.sub("<scratch>", text)
        text = self._folder_pattern.sub(self._folder_label, text)
        return self._user_pattern.sub("<user>", text)

    def fields(self, value: Any) -> Any:
        """Mask the JSON that describes a stack. Every absolute path goes, and different ones stay different."""
        if isinstance(value, Absence):
            return value
        if isinstance(value, str):
            return _without_absolute_paths(self.text(value))
        if isinstance(value, Mapping):
            return {key: self.fields(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.fields(inner) for inner in value]
        return value

    def _secret_label(self, match: re.Match[str]) -> str:
        return self._secret_labels[match[0]]

    def _folder_label(self, match: re.Match[str]) -> str:
        label = self._folder_labels[match["folder"]]
        if label:
            return label + match["slash"]
        return "" if match["slash"] else "."


def _secret_labels(secrets: Mapping[str, str]) -> dict[str, str]:
    labels = {}
    for secret, label in secrets.items():
        for spelling in _spellings(secret):
            if len(spelling) >= _SHORTEST_SECRET:
                labels[spelling] = label
    return labels


def _spellings(secret: str) -> set[str]:
    """Return the forms in which a secret is often printed: inside a repr, JSON or a URL, or line by line."""
    in_repr = repr(secret)[1:-1]
    in_json = json.dumps(secret)[1:-1]
    in_url = quote(secret, safe="", errors="replace")
    lines = [line.strip() for line in secret.splitlines()]
    return {secret, in_repr, in_json, in_url, *lines}


def _folder_labels(folders: Mapping[str, str]) -> dict[str, str]:
    labels = {}
    for folder, label in folders.items():
        for spelling in (folder.rstrip("/"), os.path.realpath(folder)):
            if spelling.startswith("/") and spelling != "/":
                labels[spelling] = label
    return labels


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern that matches the longest of the texts."""
    longest_first = sorted(texts, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or _NEVER


def _user_name_pattern() -> str:
    try:
        return re.escape(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return _NEVER


def _without_absolute_paths(text: str) -> str:
    is_one_path_with_spaces = text.startswith("/") and " " in text and Path(text).exists()
    if is_one_path_with_spaces:
        return _with_folder_digested(text)
    return _ABSOLUTE_PATH.sub(lambda path: _with_folder_digested(path[0]), text)


def _with_folder_digested(path: str) -> str:
    """Return "<1a2b>/lib.so" for "/opt/cuda/lib.so"."""
    if path.startswith(_SYSTEM_FOLDERS):
        return path
    folder, _, name = path.rstrip("/").rpartition("/")
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
    return f"<{digest[:_FOLDER_DIGEST_LENGTH]}>/{name}"
