"""Builds nodes from the YAML parser's events, and refuses valid YAML that does not mean what it seems to.

PyYAML's own composer is not used, so that each limit is met before the work that it limits.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.file.nodes import Node, Pair, repeated
from repromatrix.matrix.file.yaml_advice import INVISIBLE_SPACES, MAX_DEPTH, QUOTE_BOUND, REPLACE_INVISIBLE, TOO_DEEP

MAX_NODES = 1_000_000

Event = Any  # a yaml.Event. PyYAML's stubs say that its marks may be None, which a parser's never are.

_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map")}
_MERGE_KEY = "<<"
_UNDECODED_BYTE = "\ufffd"
_OPENING_CURLY_QUOTES = "\u2018\u201c\u201e"
_CLOSING_CURLY_QUOTES = "\u2019\u201c\u201d"
_NUMBERED_COMMENT = re.compile(r" #[0-9]")  # as in "error #3"
_LOWER_BOUND = re.compile(r">[0-9]")  # as in "gpus: >1"


def build_nodes(events: Iterator[Event], lines: list[str]) -> Node:
    """Return the root of the one document that is not empty. `lines` is the text that the events come from."""
    builder = _Builder(events, lines)
    root = Node(None, line=1)
    for event in events:
        if not isinstance(event, yaml.DocumentStartEvent):
            continue
        document = builder.build(next(events), depth=0)
        if document.value is None:
            continue
        if root.value is not None:
            raise InputError("'---' starts a second document here. Join the two into one.", line=_line_of(event))
        root = document
    return root


class _Builder:
    def __init__(self, events: Iterator[Event], lines: list[str]) -> None:
        self._events = events
        self._lines = lines
        self._anchors: dict[str, Node] = {}
        self._node_count = 0

    def build(self, event: Event, depth: int) -> Node:
        """Return the node that starts with this event, and consume the rest of its events."""
        line = _line_of(event)
        if isinstance(event, yaml.AliasEvent):
            node = self._anchored(event)
            self._count(node, depth, line)
            return node

        node = Node(None, line)
        self._count(node, depth, line)
        if event.tag is not None and event.tag not in _STANDARD_TAGS:
            raise node.error(f"YAML reads an unquoted ! as a tag. {QUOTE_BOUND}")
        if isinstance(event, yaml.ScalarEvent):
            self._fill_scalar(node, event)
        else:
            self._fill_collection(node, event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _anchored(self, alias: Event) -> Node:
        anchor = alias.anchor
        if anchor not in self._anchors:
            advice = did_you_mean(anchor, self._anchors) or " If it is text, put it in quotes."
            message = f"No anchor named {anchor!r} is complete above this line.{advice}"
            raise InputError(message, line=_line_of(alias))
        return self._anchors[anchor]

    def _count(self, node: Node, depth: int, line: int) -> None:
        self._node_count += node.size
        if self._node_count > MAX_NODES:
            message = f"With its aliases expanded, the file is over the limit of {MAX_NODES:,} values. Split it."
            raise InputError(message, line=line)
        if depth + node.depth > MAX_DEPTH:
            raise node.error(TOO_DEEP)

    def _fill_scalar(self, node: Node, event: Event) -> None:
        text = event.value
        is_unquoted = not event.style
        start = event.start_mark
        end = event.end_mark
        if event.style == ">" and _LOWER_BOUND.match(self._lines[start.line], start.column):
            raise node.error(f"YAML reads an unquoted > as the start of a paragraph. {QUOTE_BOUND}")
        if not text.isascii():
            _refuse_lookalikes(node, text, is_unquoted)
        node.value = text
        if is_unquoted:
            if text in _NULLS and event.tag is None:
                node.value = None
            node.runs_on = " " in text and end.line > start.line
            node.cut_short = bool(_NUMBERED_COMMENT.match(self._lines[end.line], end.column))

    def _fill_collection(self, node: Node, start: Event, depth: int) -> None:
        count_before = self._node_count
        if isinstance(start, yaml.SequenceStartEvent):
            children = self._list_items(depth + 1)
            node.value = children
        else:
            children = self._keys_and_values(depth + 1, in_braces=start.flow_style)
            node.value = _as_map(children)
        node.size += self._node_count - count_before
        node.depth = 1 + max((child.depth for child in children), default=0)

    def _list_items(self, depth: int) -> list[Node]:
        items = []
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            if _is_blank(event):
                message = "Nothing follows this '-'. Delete it, or write null if that is meant."
                raise InputError(message, line=_line_of(event))
            items.append(self.build(event, depth))
        return items

    def _keys_and_values(self, depth: int, *, in_braces: bool) -> list[Node]:
        """Return a map's keys and values, in turn."""
        children = []
        for key in self._events:
            if isinstance(key, yaml.MappingEndEvent):
                break
            children.append(self.build(key, depth))
            value = next(self._events)
            if in_braces and _is_blank(value):
                self._require_colon(key)
            children.append(self.build(value, depth))
        return children

    def _require_colon(self, key: Event) -> None:
        """YAML reads {A: x,y} as A: x and y: null, and {torch:2.5} as one key."""
        end = key.end_mark
        after_key = self._lines[end.line][end.column :]
        if isinstance(key, yaml.ScalarEvent) and not after_key.lstrip().startswith(":"):
            raise InputError(
                f"{key.value!r} has no value. Inside {{ }}, put a space after each ':', several values in [ ], "
                "and text that holds a comma in quotes.",
                line=end.line + 1,
            )


def _line_of(event: Event) -> int:
    index: int = event.start_mark.line
    return index + 1


def _is_blank(event: Event) -> bool:
    """Whether nothing at all was written, not even quotes."""
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style


def _refuse_lookalikes(node: Node, text: str, is_unquoted: bool) -> None:
    if _UNDECODED_BYTE in text:  # harmless in a comment, which is why decoding lets it through
        raise node.error("This line has a character that is not UTF-8. Save the file as UTF-8.")
    if not is_unquoted:
        return
    if any(space in text for space in INVISIBLE_SPACES):
        raise node.error(REPLACE_INVISIBLE)
    if text[0] in _OPENING_CURLY_QUOTES and text[-1] in _CLOSING_CURLY_QUOTES:
        raise node.error(f"{text} is in curly quotes, which YAML keeps as text. Use straight ones.")


def _as_map(keys_and_values: list[Node]) -> dict[str, Pair]:
    """Return a map's own entries, over those that it merges. Of those, the first wins."""
    own: dict[str, Pair] = {}
    merged: dict[str, Pair] = {}
    keys = keys_and_values[::2]
    values = keys_and_values[1::2]
    for key_node, value in zip(keys, values, strict=True):
        key = key_node.value
        if not isinstance(key, str):
            raise key_node.error("A key must be text. If these braces are part of a value, put it in quotes.")
        if key == _MERGE_KEY:
            for pair in _merged_pairs(value):
                merged.setdefault(pair.key, pair)
        elif key in own:
            raise repeated(key_node, own[key].key_node)
        else:
            own[key] = Pair(key, key_node, value)
    return merged | own


def _merged_pairs(maps: Node) -> Iterator[Pair]:
    for merged_map in maps.items():
        yield from merged_map.pairs("'<<' merges maps, as in '<<: *defaults'.")
