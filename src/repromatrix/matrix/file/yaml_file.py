"""Reads a YAML file that a person wrote into nodes. Nothing is converted, and nothing is dropped without a word."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.file.nodes import Node, repeated
from repromatrix.util.files import decode

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_NODES = 1_000_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map"))}
_INVISIBLE = "\u00a0\u2007\u202f\u3000\u200b\u2060\ufeff"
_REPLACE_INVISIBLE = "This line has a non-breaking or invisible space. Replace it with a plain one."
_NUMBERED = re.compile(r" #[0-9]")
_NO_SPACE = r"^\s*(- )?[\w.-]+:[^\s/]"
_BOUND = re.compile(r">[0-9]")
_QUOTE_BOUND = 'Put a value that starts with > or ! in quotes: ">=535".'
_TOO_DEEP = f"This is nested deeper than the limit of {MAX_DEPTH} levels. Check the brackets."
_HINTS = (  # a pattern in the line that YAML refused, and the likely intent
    (r"^(<{7}|={7}|>{7})", "This is left from a merge conflict. Resolve it."),
    (r"^```", "Delete the Markdown fence."),
    (r"\t", "This line has a tab, and YAML takes only spaces. Replace it."),
    (f"[{_INVISIBLE}]", _REPLACE_INVISIBLE),
    (r"\$\{\{", "Only GitHub can read a ${{ }} expression. Write its value."),
    (r"[\[{].*(?<![\"'])\$\{", "Inside [ ] or { }, put a value with ${VAR} in quotes."),
    (r"(: |- |[\[,] ?)[>!]=?[0-9]", _QUOTE_BOUND),
    (r'"[^"]*\\[^"]*"', "In double quotes a backslash is an escape. Use single quotes."),
    (r"(: |- |[\[,] ?)[*@`%]", "Put a value that starts with * @ ` or % in quotes."),
    (r"^[^\[{#]*: [^\[{#]*: ", "Put a value that holds ': ' in quotes, and each key on a line of its own."),
    (_NO_SPACE, "Put a space after ':'."),
    (r"^\s*(- )?[\w.-]+\s*=", "Write 'key: value', not 'key = value'."),
)


@contextmanager
def reading(path: Path) -> Iterator[Node]:
    """The file's root node. An InputError raised inside the block names the file."""
    was_collecting = gc.isenabled()
    gc.disable()  # nodes hold no cycles, and searching them for some makes a large file slower than its size
    try:
        yield parse(decode(_read(path)))
    except InputError as error:
        raise InputError(error.cause, file=path, line=error.line) from None
    finally:
        if was_collecting:
            gc.enable()


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    return data


def parse(text: str) -> Node:
    lines = [line.rstrip(" \t") for line in re.split("\r\n|[\r\n\x85\u2028\u2029]", text.rstrip("\x1a"))]
    text = "\n".join(lines)
    lines.append("")  # where the parser puts the end of the file
    if bad := re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise InputError(f"This line holds the control character {bad[0]!r}. Is it a text file?", line=line)
    try:
        return _Builder(lines).build(yaml.parse(text, Loader=_LOADER))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, lines) from None


def _syntax_error(error: yaml.MarkedYAMLError, lines: list[str]) -> InputError:
    last = max((number for number, line in enumerate(lines) if line), default=0)
    at = min(error.problem_mark.line if error.problem_mark else 0, last)
    began = min(error.context_mark.line, at) if error.context_mark else at
    context = error.context or ""
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and may meet its own limit first
        return InputError(_TOO_DEEP, line=at + 1)
    if "simple key" in context:  # YAML notices a line that has no ': ' only on the next one
        at = began
    advice = next((hint for pattern, hint in _HINTS if re.search(pattern, lines[at][:400])), None)
    if advice is None and ("flow" in context or "quoted" in context):
        at, advice = began, "Close the bracket or quote that opens here, and put a comma between items."
    if advice is None and at and re.search(_NO_SPACE, lines[at - 1]):
        at, advice = at - 1, "Put a space after ':'."
    advice = advice or "Check its indentation, its quotes, and that each key ends in ': '."
    return InputError(f"This is not valid YAML ({error.problem}). {advice}", line=at + 1)


class _Builder:
    """Builds nodes from the parser's events, so that each limit is met before the work that it limits."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.anchors: dict[str, Node] = {}
        self.count = 0

    def build(self, events: Iterator[Any]) -> Node:
        root = Node(None, 1)
        for event in events:
            line = event.start_mark.line + 1
            if isinstance(event, yaml.DocumentStartEvent):
                document = self.node(next(events), events, 0)
                if root.value is not None and document.value is not None:
                    raise InputError("'---' starts a second document here. Join the two into one.", line=line)
                root = root if document.value is None else document
        return root

    def node(self, event: Any, events: Iterator[Any], depth: int) -> Node:
        is_alias = isinstance(event, yaml.AliasEvent)
        node = self.alias(event) if is_alias else Node(None, event.start_mark.line + 1)
        self.count += node.size
        if self.count > MAX_NODES:
            message = f"With its aliases expanded, the file is over the limit of {MAX_NODES:,} values. Split it."
            raise InputError(message, line=event.start_mark.line + 1)
        if depth + node.depth > MAX_DEPTH:
            raise node.error(_TOO_DEEP)
        if is_alias:
            return node
        if event.tag not in _TAGS:
            raise node.error(f"YAML reads an unquoted ! as a tag. {_QUOTE_BOUND}")
        if isinstance(event, yaml.ScalarEvent):
            self.fill_scalar(node, event)
        else:
            before = self.count
            children = list(self.children(event, events, depth + 1))
            node.value = children if isinstance(event, yaml.SequenceStartEvent) else _as_map(children)
            node.size += self.count - before
            node.depth = 1 + max((child.depth for child in children), default=0)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def children(self, start: Any, events: Iterator[Any], depth: int) -> Iterator[Node]:
        in_braces = isinstance(start, yaml.MappingStartEvent) and start.flow_style
        in_list = isinstance(start, yaml.SequenceStartEvent)
        key: Any = None
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            is_blank = isinstance(event, yaml.ScalarEvent) and not (event.value or event.style)
            if is_blank and in_list:
                message = "Nothing follows this '-'. Delete it, or write null if that is meant."
                raise InputError(message, line=event.start_mark.line + 1)
            if is_blank and in_braces and key:
                self.require_colon(key)
            key = None if key else event
            yield self.node(event, events, depth)

    def require_colon(self, key: Any) -> None:
        """YAML reads {A: x,y} as A: x and y: null, and {torch:2.5} as one key."""
        end = key.end_mark
        if isinstance(key, yaml.ScalarEvent) and not self.lines[end.line][end.column :].lstrip().startswith(":"):
            raise InputError(
                f"{key.value!r} has no value. Inside {{ }}, put a space after each ':', several values in [ ], "
                "and text that holds a comma in quotes.",
                line=end.line + 1,
            )

    def alias(self, event: Any) -> Node:
        if event.anchor not in self.anchors:
            advice = did_you_mean(event.anchor, self.anchors) or " If it is text, put it in quotes."
            message = f"No anchor named {event.anchor!r} is complete above this line.{advice}"
            raise InputError(message, line=event.start_mark.line + 1)
        return self.anchors[event.anchor]

    def fill_scalar(self, node: Node, event: Any) -> None:
        text, is_plain = event.value, not event.style
        if event.style == ">" and _BOUND.match(self.lines[event.start_mark.line], event.start_mark.column):
            raise node.error(f"YAML reads an unquoted > as the start of a paragraph. {_QUOTE_BOUND}")
        if not text.isascii():
            _refuse_lookalikes(node, text, is_plain)
        node.value = None if is_plain and event.tag is None and text in _NULLS else text
        node.runs_on = is_plain and " " in text and event.end_mark.line > event.start_mark.line
        node.cut_short = is_plain and bool(_NUMBERED.match(self.lines[event.end_mark.line], event.end_mark.column))


def _refuse_lookalikes(node: Node, text: str, is_plain: bool) -> None:
    if "\ufffd" in text:
        raise node.error("This line has a character that is not UTF-8. Save the file as UTF-8.")
    if is_plain and re.search(f"[{_INVISIBLE}]", text):
        raise node.error(_REPLACE_INVISIBLE)
    if is_plain and text[0] in "\u2018\u201c\u201e" and text[-1] in "\u2019\u201c\u201d":
        raise node.error(f"{text} is in curly quotes, which YAML keeps as text. Use straight ones.")


def _as_map(children: list[Node]) -> dict[str, tuple[Node, Node]]:
    own: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("A key must be text. If these braces are part of a value, put it in quotes.")
        if key.value == "<<":
            for source in value.items():
                for name, source_key, inherited in source.pairs("'<<' merges maps, as in '<<: *defaults'."):
                    merged.setdefault(name, (source_key, inherited))
        elif key.value in own:
            raise repeated(key, own[key.value][0])
        else:
            own[key.value] = key, value
    return merged | own
