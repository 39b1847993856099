"""One setting as it was given, before its reader makes sense of it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from repromatrix.errors import InputError
from repromatrix.matrix.axes.spelling import check_text
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.variables import check_variables, expand_variables

Item = TypeVar("Item")

# What parts the items of a list in a flag or a variable. Neither comma in the requirement a[b,c]>=1,<2 does.
_ITEM_SEPARATOR = re.compile(
    r"""
    ,
    (?![^\[]*\])    # not inside brackets
    (?!\s*[<>=!~])  # nor before a bound
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Given:
    name: str
    node: Node
    folder: Path  # where a relative path starts
    environ: Mapping[str, str]
    in_file: bool  # or else in a flag or a variable
    in_flag: bool = False

    def text(self) -> str:
        text = self.node.required_text(self.name)
        check_text(text)
        return text

    def each(self, read: Callable[[str], Item]) -> tuple[Item, ...]:
        """Read each item of a list. An error gets the line of its item."""
        values = []
        for item in self._items():
            with item:
                text = item.required_text(f"An item of {self.name}")
                check_text(text)
                values.append(read(text))
        return tuple(values)

    def _items(self) -> list[Node]:
        if self.in_file:
            return self.node.items()
        texts = _ITEM_SEPARATOR.split(self.text())
        return [Node(text) for text in texts if text.strip()]

    def expand(self, text: str) -> str:
        """Replace each ${VARIABLE}."""
        check_variables(text)
        return expand_variables(text, self.environ)

    def path(self, text: str) -> Path:
        """Return an absolute path, with variables and ~ replaced."""
        text = self.expand(text)
        home = self.environ.get("HOME")
        if home and (text == "~" or text.startswith("~/")):
            text = home + text.removeprefix("~")
        try:
            path = Path(text).expanduser()
        except RuntimeError:
            raise InputError(f"The home folder in {text!r} is unknown. Write the path in full.") from None
        return Path(os.path.normpath(self.folder / path))
