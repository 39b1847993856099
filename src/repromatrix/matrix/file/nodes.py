"""What a YAML file holds, with every scalar still text and every node knowing its line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import TracebackType

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.names import fold


@dataclass(slots=True)
class Node:
    value: str | list[Node] | dict[str, tuple[Node, Node]] | None  # a map holds each key's own node and its value
    line: int | None = None
    size: int = 1  # nodes in and under it, once aliases are expanded
    depth: int = 0
    runs_on: bool = False  # unquoted text over several lines, which YAML joins with spaces
    cut_short: bool = False  # unquoted text before " #123", which YAML takes for a comment

    @classmethod
    def of(cls, data: object) -> Node:
        if isinstance(data, Mapping):
            return cls({str(key): (cls(str(key)), cls.of(value)) for key, value in data.items()})
        if isinstance(data, list | tuple):
            return cls([cls.of(item) for item in data])
        return cls(None if data is None else str(data))

    def error(self, message: str) -> InputError:
        return InputError(message, line=self.line)

    def __enter__(self) -> None:
        """`with node:` gives this node's line to any InputError that has none."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, InputError) and error.line is None and self.line is not None:
            raise self.error(error.cause) from None

    def text(self, what: str, *, prose: bool = False) -> str | None:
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
        text = (self.text(what, prose=prose) or "").strip()
        if not text:
            raise self.error(f"{what} has no value. Give it one, or delete it.")
        return text

    def items(self) -> list[Node]:
        """A list's items. Anything else is a list of one, and null is a list of none."""
        if isinstance(self.value, list):
            return self.value
        return [] if self.value is None else [self]

    def pairs(self, expected: str) -> Iterator[tuple[str, Node, Node]]:
        """Each key, its node and its value. `expected` is the sentence for when this is not a map."""
        if not isinstance(self.value, dict):
            advice = " Put a space after ':'." if isinstance(self.value, str) and ":" in self.value else ""
            if isinstance(self.value, str) and "${{" in self.value:
                advice = " Only GitHub can read a ${{ }} expression."
            raise self.error(expected + advice)
        return ((key, key_node, value) for key, (key_node, value) in self.value.items())

    def record(self, what: str, keys: Iterable[str]) -> dict[str, Node]:
        """A map that may hold only `keys`, in any letter case."""
        allowed = {fold(key): key for key in keys}
        listed = ", ".join(allowed.values())
        found: dict[str, Node] = {}
        for key, key_node, value in self.pairs(f"{what} is a map with the keys {listed}."):
            if fold(key) not in allowed:
                advice = did_you_mean(key.lower(), allowed.values()) or f" Its keys are {listed}."
                raise key_node.error(f"{what} has no key {key!r}.{advice}")
            if allowed[fold(key)] in found:
                raise repeated(key_node, found[allowed[fold(key)]])
            found[allowed[fold(key)]] = value
        return found

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: value.plain() for key, (_, value) in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.text("A value")


def repeated(key: Node, first: Node) -> InputError:
    where = f" (first on line {first.line})" if first.line else ""
    return key.error(
        f"{key.value!r} is repeated{where}. Keep one; or, if a new item of a list starts here, put '- ' before it."
    )
