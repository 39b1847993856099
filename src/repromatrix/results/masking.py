"""Keeps secrets, the user's name and the host's paths out of everything that is stored."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from repromatrix.results.records import Absence
from repromatrix.util.text import URL_CREDENTIALS

SHORTEST_SECRET = 4  # masking "1" would wreck a log and hide nothing
SCRATCH = re.compile(r"(?<![\w.~>-])(/[\w.-]+)*/cell-\w{8}(/\d+)?(?=/)")
ABSOLUTE_PATH = re.compile(r"(?<![^\s:=,;'\"(])/(?!/)[^\s:,;'\")]+")
PATH_START, PATH_END = r"(?<![\w.~>-])", r"(?![\w.-])"
SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")


class Mask:
    """`secrets` maps a value to what stands for it; `folders` does the same for paths. "" makes a path relative."""

    def __init__(self, secrets: Mapping[str, str], folders: Mapping[str, str]) -> None:
        self._secrets = {
            spelling: label
            for value, label in secrets.items()
            for spelling in _spellings(value)
            if len(spelling) >= SHORTEST_SECRET
        }
        everywhere = {os.path.expanduser("~"): "~", **folders}  # noqa: PTH111
        self._folders = {
            spelling: label
            for folder, label in everywhere.items()
            for spelling in (folder.rstrip("/"), os.path.realpath(folder))
            if spelling.startswith("/") and spelling != "/"
        }
        self._secret_pattern = re.compile(_any_of(self._secrets))
        self._folder_pattern = re.compile(f"{PATH_START}({_any_of(self._folders)})(/|{PATH_END})")
        self._user_pattern = re.compile(f"(?<=/){_user_name()}{PATH_END}")

    def secrets(self, text: str) -> str:
        text = self._secret_pattern.sub(lambda found: self._secrets[found[0]], text)
        return URL_CREDENTIALS.sub("***", text)

    def text(self, text: str) -> str:
        """For logs and messages, where a path that is nothing of ours is the repro's own text."""
        if isinstance(text, Absence):
            return text
        text = SCRATCH.sub("<scratch>", self.secrets(text)) if "/cell-" in text else self.secrets(text)
        return self._user_pattern.sub("<user>", self._folder_pattern.sub(self._short_folder, text))

    def fields(self, value: Any) -> Any:
        """For what describes a stack. Every absolute path goes, and different ones stay different."""
        if isinstance(value, str):
            text = self.text(value)
            whole = text.startswith("/") and " " in text and Path(text).exists()
            return _digested(text) if whole else ABSOLUTE_PATH.sub(lambda found: _digested(found[0]), text)
        if isinstance(value, Mapping):
            return {key: self.fields(inner) for key, inner in value.items()}
        return [self.fields(inner) for inner in value] if isinstance(value, list) else value

    def _short_folder(self, found: re.Match[str]) -> str:
        label = self._folders[found[1]]
        return label + found[2] if label else ("" if found[2] else ".")


def _digested(path: str) -> str:
    if path.startswith(SYSTEM_FOLDERS):
        return path
    folder, _, name = path.rstrip("/").rpartition("/")
    return f"<{hashlib.sha256(os.fsencode(folder)).hexdigest()[:4]}>/{name}"


def _spellings(value: str) -> set[str]:
    """A secret is often printed inside a repr, JSON or a URL, or line by line."""
    escaped = {repr(value)[1:-1], json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}
    return {value, *escaped, *(line.strip() for line in value.splitlines())}


def _any_of(texts: Mapping[str, str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _user_name() -> str:
    with contextlib.suppress(KeyError, OSError):
        return re.escape(getpass.getuser())
    return "(?!)"
