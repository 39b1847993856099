"""Just enough of a Dockerfile's syntax to tell which images a build starts from, and whether it adds anything."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_EMPTY_IMAGE = "scratch"  # `FROM scratch` pulls nothing
_INSTRUCTION = re.compile(r"[A-Z]+\b")
_DECLARATION = re.compile(r"(?P<name>\w+)(?:=(?P<default>.*))?")  # PYTHON or PYTHON=3.11
_VARIABLE = re.compile(
    r"""
    \$\{ (?P<braced>\w+) (?: :- (?P<fallback>[^}]*) )? \}  # ${PYTHON} or ${PYTHON:-3.11}
    | \$ (?P<bare>\w+)                                     # $PYTHON
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Dockerfile:
    parents: list[str]  # the images that a build would pull
    instructions: set[str]  # such as FROM and RUN

    @property
    def is_alias(self) -> bool:
        """Whether it only names another image, which can be pulled in place of a build."""
        return len(self.parents) == 1 and self.instructions <= {"ARG", "FROM"}


def read_dockerfile(path: Path, build_arguments: Mapping[str, str]) -> Dockerfile:
    parser = _Parser(build_arguments)
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        parser.read_line(line)
    return Dockerfile(parser.parents, parser.instructions)


class _Parser:
    def __init__(self, build_arguments: Mapping[str, str]) -> None:
        self.parents: list[str] = []
        self.instructions: set[str] = set()
        self._build_arguments = build_arguments
        self._variables: dict[str, str] = {}
        self._stages = {_EMPTY_IMAGE}

    def read_line(self, line: str) -> None:
        words = line.split()
        if not words:
            return
        keyword = words.pop(0).upper()
        if instruction := _INSTRUCTION.match(keyword):
            self.instructions.add(instruction[0])
        if keyword == "ARG" and words:
            self._read_arg(words[0])
        elif keyword == "FROM" and words:
            self._read_from(words)

    def _read_arg(self, word: str) -> None:
        """Read `ARG NAME[=DEFAULT]`. The first declaration of a name holds."""
        declaration = _DECLARATION.match(word)
        if declaration is None:
            return
        name = declaration["name"]
        default = (declaration["default"] or "").strip("\"'")
        value = self._build_arguments.get(name, self._expand(default))
        self._variables.setdefault(name, value)

    def _read_from(self, words: list[str]) -> None:
        """Read `FROM [--OPTION ...] IMAGE [AS STAGE]`."""
        while len(words) > 1 and words[0].startswith("--"):
            words.pop(0)
        image = self._expand(words.pop(0))
        if image not in self._stages:
            self.parents.append(image)
        match words:
            case [keyword, stage, *_] if keyword.upper() == "AS":
                self._stages.add(stage)

    def _expand(self, text: str) -> str:
        return _VARIABLE.sub(self._value_of, text)

    def _value_of(self, use: re.Match[str]) -> str:
        name = use["braced"] or use["bare"]
        return self._variables.get(name) or use["fallback"] or ""
