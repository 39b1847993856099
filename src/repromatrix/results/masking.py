"""Keeps secrets, the user's name and the host's paths out of everything that is stored."""

from __future__ import annotations

import getpass
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from repromatrix.results.records import Absence
from repromatrix.results.secret_search import HIDDEN, NEVER, SecretSearch, any_of
from repromatrix.results.spellings import in_test_id
from repromatrix.util.text import URL_CREDENTIALS

_SCRATCH_LABEL = "<scratch>"
_USER_LABEL = "<user>"
_FOLDER_DIGEST_LENGTH = 4
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")  # the same on every host, so they give nothing away

_PATH_START = r"(?<![\w.~>])"  # not in the middle of another path
_PATH_END = r"(?![\w.-])"  # not in the middle of a name
_NEXT_PARAMETER = r"(?=-(?![\w.-]{0,255}\w/))"  # pytest joins parameters with "-", but "/a-b/c" is one path
# "/tmp/cell-abcd1234/7" in "/tmp/cell-abcd1234/7/out.pt"
_SCRATCH = _PATH_START + r"(?:{own_tmp}|(/[\w.-]*[\w.])*)/cell-\w{{8}}(/\d+)?(?=/)"
_SEPARATOR = r"(?:/|\\{1,2})"  # a repr doubles Windows' own
_WINDOWS_FOLDERS = rf"(?<!\w)[A-Za-z]:(?:{_SEPARATOR}[^\\/:;*?\"<>|\n]+)*"  # their names may hold spaces
_SCRATCH_ON_WINDOWS = re.compile(rf"{_WINDOWS_FOLDERS}?{_SEPARATOR}cell-\w{{8}}({_SEPARATOR}\d+)?(?=[/\\])")
_ABSOLUTE_ON_WINDOWS = re.compile(rf"{_WINDOWS_FOLDERS}{_SEPARATOR}(?!/)")
_ON_A_DRIVE = re.compile(r"[A-Za-z]:[/\\]+[^/\\]|\\\\+\w")  # or on a share, but not a drive's own top
# "/opt/a" and "/opt/b" in "PATH=/opt/a:/opt/b", and nothing in "https://host/a"
_ABSOLUTE_PATH = re.compile(r"(?<![^\s:=,;'\"(])/(?!/)[^\s:,;'\")]+")


class Mask:
    """`secrets` maps a value to the label that replaces it, and `folders` does the same for paths.

    A folder whose label is "" makes the paths in it relative.
    """

    def __init__(self, secrets: Mapping[str, str], folders: Mapping[str, str]) -> None:
        home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises if the user has none)
        labels = frozenset([_SCRATCH_LABEL, _USER_LABEL, *filter(None, folders.values())])
        self._search = _search_for(tuple(secrets.items()), labels)
        self._folder_labels = _folder_labels({home: "~", **folders}, self._search)
        folder = f"{_PATH_START}(?P<folder>{any_of(self._folder_labels)})"
        separator = _SEPARATOR if any(map(_ON_A_DRIVE.match, self._folder_labels)) else "/"
        self._folder_pattern = re.compile(f"{folder}(?P<slash>{separator}|{_PATH_END})")
        self._folder_in_id_pattern = re.compile(f"{folder}(?P<slash>{separator}|{_PATH_END}|{_NEXT_PARAMETER})")
        tmp = tempfile.gettempdir()  # its name may hold a space
        self._scratch_pattern = re.compile(_SCRATCH.format(own_tmp=any_of([tmp, os.path.realpath(tmp)])))
        self._user_pattern = re.compile(
            rf"(?:(?<=/)|(?<=[Uu]sers\\)|(?<=[Uu]sers\\\\)){_user_name_pattern()}{_PATH_END}"
        )

    def secrets(self, text: str) -> str:
        """Mask secrets alone, for text that is shown and not stored."""
        return URL_CREDENTIALS.sub(HIDDEN, self._search.hide(text))

    def secret_ranks(self, text: str) -> list[int]:
        """Return which secrets the text holds, by their places in `secrets`. This says nothing of their values."""
        return self._search.ranks(text)

    def text(self, text: str) -> str:
        """Mask a log or a message. A path outside the known folders is the repro's own text, and stays."""
        if isinstance(text, Absence):
            return text
        return self._paths(self.secrets(text), self._folder_pattern)

    def test_name(self, name: str) -> str:
        """Mask what follows the file in a test's id. Masking the answer again does not change it."""
        while True:
            masked = self._paths(self.secrets(name), self._folder_in_id_pattern)
            if masked == name:
                return name
            name = masked

    def path(self, path: str) -> str:
        """Mask where a file of the project is. Like a repro's, its own name is no secret."""
        return _without_absolute_paths(self._paths(path, self._folder_pattern))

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

    def _paths(self, text: str, folder_pattern: re.Pattern[str]) -> str:
        if "cell-" in text and (":/" in text or ":\\" in text):  # far quicker than the pattern
            text = _SCRATCH_ON_WINDOWS.sub(_SCRATCH_LABEL, text)
        if "/cell-" in text:
            text = self._scratch_pattern.sub(_SCRATCH_LABEL, text)
        text = folder_pattern.sub(self._folder_label, text)
        return self._user_pattern.sub(_USER_LABEL, text)

    def _folder_label(self, match: re.Match[str]) -> str:
        label = self._folder_labels[match["folder"]]
        if label:
            return label + match["slash"]
        return "" if match["slash"] else "."


@lru_cache(maxsize=8)  # every cell has a mask, and a long key has many pieces
def _search_for(secrets: tuple[tuple[str, str], ...], other_labels: frozenset[str]) -> SecretSearch:
    return SecretSearch(dict(secrets), other_labels)


def _folder_labels(folders: Mapping[str, str], search: SecretSearch) -> dict[str, str]:
    labels = {}
    for folder, label in folders.items():
        for path in (folder.rstrip("/"), os.path.realpath(folder)):
            # Secrets are masked first, and a folder's name may hold one.
            for spelling in (path, in_test_id(path), search.hide(path), _in_a_stack_dump(path)):
                if spelling.startswith("/") and spelling != "/":
                    labels[spelling] = label
                elif _ON_A_DRIVE.match(spelling):
                    labels.update(dict.fromkeys(_spellings_on_windows(spelling), label))
    return labels


def _in_a_stack_dump(path: str) -> str:
    return path.encode("ascii", "backslashreplace").decode()


def _spellings_on_windows(path: str) -> list[str]:
    """Return it also as a repr, a URL and `normcase` give it."""
    spellings = [path, path.replace("\\", "\\\\"), path.replace("\\", "/"), quote(path.replace("\\", "/"), safe="/:")]
    return [*spellings, *(spelling.lower() for spelling in spellings)]


def _user_name_pattern() -> str:
    try:
        return re.escape(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return NEVER


def _without_absolute_paths(text: str) -> str:
    is_one_path_with_spaces = text.startswith("/") and " " in text and Path(text).exists()
    if is_one_path_with_spaces:
        return _with_folder_digested(text)
    text = _ABSOLUTE_ON_WINDOWS.sub(lambda folder: f"<{_digest(folder[0])}>\\", text)
    return _ABSOLUTE_PATH.sub(lambda path: _with_folder_digested(path[0]), text)


def _with_folder_digested(path: str) -> str:
    """Return "<1a2b>/lib.so" for "/opt/cuda/lib.so"."""
    if path.startswith(_SYSTEM_FOLDERS):
        return path
    folder, _, name = path.rstrip("/").rpartition("/")
    return f"<{_digest(folder)}>/{name}"


def _digest(folder: str) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:_FOLDER_DIGEST_LENGTH]
