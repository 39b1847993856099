"""What a YAML file holds, with every scalar still text and every node knowing its line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import NamedTuple

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.names import fold


class Pair(NamedTuple):
    """One entry of a map."""

    key: str
    key_node: Node  # for the key's line
    value: Node


@dataclass(slots=True)
class Node:
    """A scalar, a list, a map or null. `with node:` gives its line to any InputError that has none."""

    value: str | list[Node] | dict[str, Pair] | None
    line: int | None = None
    size: int = 1  # nodes in and under it, once aliases are expanded
    depth: int = 0
    runs_on: bool = False  # unquoted text over several lines, which YAML joins with spaces
    cut_short: bool = False  # unquoted text before " #123", which YAML takes for a comment

    @classmethod
    def of(cls, data: object) -> Node:
        """Return the nodes for Python data. They have no lines."""
        if data is None:
            return cls(None)
        if isinstance(data, list | tuple):
            return cls([cls.of(item) for item in data])
        if isinstance(data, Mapping):
            pairs = [Pair(str(key), cls(str(key)), cls.of(value)) for key, value in data.items()]
            return cls({pair.key: pair for pair in pairs})
        return cls(str(data))

    def error(self, message: str) -> InputError:
        return InputError(message, line=self.line)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, InputError) and error.line is None and self.line is not None:
            raise self.error(error.cause) from None

    def text(self, what: str, *, prose: bool = False) -> str | None:
        """Return a scalar's text. `what` names it in an error. Only `prose` may span lines."""
        if isinstance(self.value, list):
            raise self.error(f"{what} takes one value here, not a list. If the brackets are text, put it in quotes.")
        if isinstance(self.value, dict):
            raise self.error(f"{what} takes text here, not a map. If the ': ' or braces are text, put it in quotes.")
        if self.runs_on and not prose:
            raise self.error(
                f"{what} runs on into the next line, and reads {self.value!r}. "
                "Check that line's indentation, and that each item of a list has its '- ' or comma."
            )
        if self.cut_short and prose:
            raise self.error(f"{what} ends at {self.value!r}, since ' #' starts a comment. Put all of it in quotes.")
        return self.value

    def required_text(self, what: str, *, prose: bool = False) -> str:
        """Return a scalar's stripped text, which may not be empty."""
        text = self.text(what, prose=prose) or ""
        text = text.strip()
        if not text:
            raise self.error(f"{what} has no value. Give it one, or delete it.")
        return text

    def items(self) -> list[Node]:
        """Return a list's items. Null is a list of none, and anything else is a list of one."""
        if isinstance(self.value, list):
            return self.value
        if self.value is None:
            return []
        return [self]

    def pairs(self, expected: str) -> list[Pair]:
        """Return a map's entries. `expected` is the error for when this is not a map."""
        if isinstance(self.value, dict):
            return list(self.value.values())
        advice = ""
        if isinstance(self.value, str):
            if "${{" in self.value:
                advice = " Only GitHub can read a ${{ }} expression."
            elif ":" in self.value:
                advice = " Put a space after ':'."
        raise self.error(expected + advice)

    def record(self, what: str, keys: Iterable[str]) -> dict[str, Node]:
        """Return the values of a map that may hold only `keys`, in any letter case."""
        allowed = {fold(key): key for key in keys}
        listed = ", ".join(allowed.values())
        values: dict[str, Node] = {}
        for pair in self.pairs(f"{what} is a map with the keys {listed}."):
            key = allowed.get(fold(pair.key))
            if key is None:
                advice = did_you_mean(pair.key.lower(), allowed.values()) or f" Its keys are {listed}."
                raise pair.key_node.error(f"{what} has no key {pair.key!r}.{advice}")
            if key in values:
                raise repeated(pair.key_node, values[key])
            values[key] = pair.value
        return values

    def plain(self) -> object:
        """Return it as dicts, lists, text and None."""
        if isinstance(self.value, dict):
            return {key: pair.value.plain() for key, pair in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.text("A value")


def repeated(key: Node, first: Node) -> InputError:
    """Return the error for a key that a map already has."""
    where = f" (first on line {first.line})" if first.line else ""
    return key.error(
        f"{key.value!r} is repeated{where}. Keep one; or, if a new item of a list starts here, put '- ' before it."
    )
