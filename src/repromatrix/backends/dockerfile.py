"""Just enough of a Dockerfile's syntax to tell which images a build needs, and whether it adds anything."""

from __future__ import annotations

import platform
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_NO_IMAGES = ("scratch", "")  # `FROM scratch` pulls nothing, and the builder reports a name that an ARG left blank
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_DIRECTIVE = re.compile(r"\s*#\s*(?P<name>syntax|escape|check)\s*=\s*(?P<value>\S+)", re.IGNORECASE)
_HEREDOC = re.compile(r"""\s\d*<<-?\s*["']?(?P<terminator>[^\s"'<>]+)""")  # <<EOF, <<-EOF or <<"EOF"
_SOURCE_OPTION = re.compile(r"--(?:from=|mount=(?:\S*,)?from=)(?P<source>[^,]+)")  # of COPY, or of RUN
_DECLARATION = re.compile(r"(?P<name>\w+)(?:=(?P<default>.*))?")  # PYTHON or PYTHON=3.11
_VARIABLE = re.compile(
    r"""
    \$\{ (?P<braced>\w+) (?: :? (?P<operator>[-+]) (?P<word>[^}]*) )? \}  # ${PYTHON}, ${PYTHON:-3.11}, ${CUDA:+-gpu}
    | \$ (?P<bare>\w+)                                                    # $PYTHON
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Dockerfile:
    text: str
    parents: list[str]  # the images that a build reads. One keeps its `$` where its name is beyond this parser
    instructions: set[str]  # such as FROM and RUN
    frontend: str | None  # the image that its `# syntax=` line names
    has_heredocs: bool

    @property
    def is_alias(self) -> bool:
        """Whether it only names another image, which can be pulled in place of a build."""
        return len(self.parents) == 1 and self.instructions <= {"ARG", "FROM"}

    def without_frontend(self) -> str:
        """Return its text without the `# syntax=` line, so that the engine reads it by itself."""
        lines = self.text.split("\n")
        for number, directive in enumerate(_directives(lines)):
            if directive["name"].lower() == "syntax":
                return "\n".join([*lines[:number], *lines[number + 1 :]])
        return self.text


def read_dockerfile(path: Path, build_arguments: Mapping[str, str]) -> Dockerfile:
    text = path.read_text("utf-8-sig", "replace")
    lines = text.split("\n")
    directives = {directive["name"].lower(): directive["value"] for directive in _directives(lines)}
    parser = _Parser(build_arguments, escape=directives.get("escape", "\\"))
    parser.read(deque(lines))
    return Dockerfile(text, parser.parents(), parser.instructions, directives.get("syntax"), parser.has_heredocs)


def _directives(lines: list[str]) -> Iterator[re.Match[str]]:
    """Yield the parser directives, which count only at the very top."""
    for line in lines:
        directive = _DIRECTIVE.match(line)
        if directive is None:
            return
        yield directive


@dataclass
class _Stage:
    names: set[str]  # its number, and what follows AS
    base: str
    sources: list[str] = field(default_factory=list)  # the images and stages that it copies or mounts from


class _Parser:
    def __init__(self, build_arguments: Mapping[str, str], escape: str) -> None:
        self.instructions: set[str] = set()
        self.has_heredocs = False
        self._build_arguments = build_arguments
        self._escape = escape
        self._stages: list[_Stage] = []
        architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
        self._variables = {"TARGETOS": "linux", "TARGETARCH": architecture, "BUILDARCH": architecture}

    def read(self, lines: deque[str]) -> None:
        while instruction := self._take_instruction(lines):
            keyword, *words = instruction.split()
            keyword = keyword.upper()
            self.instructions.add(keyword)
            if keyword == "ARG" and not self._stages:  # FROM sees no later one
                self._read_arg(words)
            elif keyword == "FROM" and words:
                self._read_from(words)
            elif keyword in ("RUN", "COPY", "ADD") and self._stages:
                self._read_sources(words)
                self._skip_heredocs(instruction, lines)

    def parents(self) -> list[str]:
        """Return the images that the last stage depends on. BuildKit skips every stage that it does not need."""
        images: list[str] = []
        needed = self._stages[-1:]
        for stage in needed:  # it grows
            earlier = self._stages[: self._stages.index(stage)]
            uses = [(stage.base, earlier), *((source, self._stages) for source in stage.sources)]
            for name, candidates in uses:
                named = [other for other in candidates if name.lower() in other.names]
                needed += [other for other in named if other not in needed]
                if not named and name not in (*_NO_IMAGES, *images):
                    images.append(name)
        return images

    def _take_instruction(self, lines: deque[str]) -> str:
        """Return the next instruction on one line, or nothing at the end."""
        instruction = ""
        while lines:
            line = lines.popleft().rstrip()
            if not line or line.lstrip().startswith("#"):
                continue
            instruction += line.removesuffix(self._escape)
            if not line.endswith(self._escape):
                break
        return instruction.strip()

    def _skip_heredocs(self, instruction: str, lines: deque[str]) -> None:
        """Drop their lines, in which Python's `from torch import nn` would read as FROM."""
        for heredoc in _HEREDOC.finditer(instruction):
            remaining = [line.strip() for line in lines]
            if heredoc["terminator"] in remaining:  # or else it was a shift, or in quotes
                self.has_heredocs = True
                for _ in range(remaining.index(heredoc["terminator"]) + 1):
                    lines.popleft()

    def _read_arg(self, words: list[str]) -> None:
        """Read `ARG NAME[=DEFAULT] ...`."""
        for declaration in filter(None, map(_DECLARATION.match, words)):
            name = declaration["name"]
            if name in self._build_arguments:
                self._variables[name] = self._build_arguments[name]
            elif declaration["default"] is not None:
                self._variables[name] = self._expand(declaration["default"])

    def _read_from(self, words: list[str]) -> None:
        """Read `FROM [--OPTION ...] IMAGE [AS STAGE]`."""
        while len(words) > 1 and words[0].startswith("--"):
            words.pop(0)
        stage = _Stage({str(len(self._stages))}, self._expand(words.pop(0)))
        match words:
            case [keyword, name, *_] if keyword.upper() == "AS":
                stage.names.add(name.lower())
        self._stages.append(stage)

    def _read_sources(self, words: list[str]) -> None:
        for word in words:
            if not word.startswith("--"):  # the rest is the command, or the files
                return
            if option := _SOURCE_OPTION.match(word):
                self._stages[-1].sources.append(option["source"].strip("\"'"))

    def _expand(self, word: str) -> str:
        return _VARIABLE.sub(self._value_of, word.strip("\"'"))

    def _value_of(self, use: re.Match[str]) -> str:
        value = self._variables.get(use["braced"] or use["bare"], "")
        if use["operator"] == "-":
            return value or self._expand(use["word"])
        if use["operator"] == "+":
            return value and self._expand(use["word"])
        return value
