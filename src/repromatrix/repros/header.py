"""What a repro's comments declare: its needs, its ranks and its inline dependencies."""

from __future__ import annotations

import contextlib
import io
import re
import sys
import tokenize
from functools import lru_cache

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

RANKS_ON_A_CPU = 2
MOST_RANKS = 256

_DIRECTIVE = re.compile(r"#\s*repromatrix\s*:\s*(?P<word>needs|torchrun)\b:?(?P<rest>.*)", re.IGNORECASE)
_NEEDED_PACKAGES = re.compile(r"\bpackages\s*=\s*(\[[^]]*\]|[^,]+)")  # packages=[a, b], as the pytest marker has it
_PACKAGE_NAME = re.compile(r"[\w.-]+")
_INLINE_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$", re.MULTILINE)  # PEP 723


def needs_of(source: str) -> list[str]:
    """Return the condition of each `# repromatrix: needs ...` line."""
    return [_NEEDED_PACKAGES.sub(_as_terms, text) for word, text in _directives(source) if word == "needs"]


def ranks_of(source: str, gpus: int) -> int:
    """Return how many processes `# repromatrix: torchrun [N]` asks for, or 0. Raise ValueError if N is not valid."""
    for word, text in _directives(source):
        if word != "torchrun":
            continue
        if not text:
            return gpus or RANKS_ON_A_CPU
        if not text.isdecimal() or not 1 <= int(text) <= MOST_RANKS:
            raise ValueError(f"`torchrun` takes a number of ranks from 1 to {MOST_RANKS}, or nothing, not '{text}'")
        return int(text)
    return 0


@lru_cache(maxsize=4096)  # every cell asks again
def _directives(source: str) -> list[tuple[str, str]]:
    """Return the word and the text of each of our comments that has a line to itself. A line in a string is none."""
    if not _DIRECTIVE.search(source):
        return []
    directives = []
    with contextlib.suppress(SyntaxError, tokenize.TokenError):  # the cell's Python will say what is wrong
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            is_comment_line = token.type == tokenize.COMMENT and token.line.lstrip().startswith("#")
            if is_comment_line and (directive := _DIRECTIVE.match(token.string)):
                text = directive["rest"].partition(" #")[0]
                directives.append((directive["word"].lower(), text.strip()))
    return directives


def _as_terms(packages: re.Match[str]) -> str:
    return ",".join(f"packages.{name}" for name in _PACKAGE_NAME.findall(packages[1]))


def header_of(source: str) -> str:
    """Return the comments that change how the file is run, each line with its newline."""
    block = _INLINE_METADATA.search(source)
    lines = [f"# repromatrix: {word} {text}".rstrip() for word, text in _directives(source)]
    return "".join(f"{line}\n" for line in [*([block[0]] if block else []), *lines])


def dependencies_of(source: str) -> list[str]:
    """Return the dependencies in a script's inline metadata. Raise ValueError if that is not valid."""
    block = _INLINE_METADATA.search(source)
    if block is None:
        return []
    lines = [line.removeprefix("#").removeprefix(" ") for line in block[1].split("\n")]
    dependencies = tomllib.loads("\n".join(lines)).get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(entry, str) for entry in dependencies):
        raise ValueError("`dependencies` must be a list of strings")
    return dependencies
