"""Reads one block of a matrix: its axes, and its `exclude` and `include` rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.conditions.parse import Condition, Term, parse_condition
from repromatrix.matrix.file.nodes import Node, repeated
from repromatrix.matrix.ids import checked_name
from repromatrix.matrix.settings import SETTING_NAMES
from repromatrix.matrix.values import expand_range, normal_value
from repromatrix.util.versions import agree

MAX_AXES = 100
MAX_EXCLUDES = 1000

NAME = "name"  # not an axis, but `include` treats it as one
Row = dict[str, str | None]

_RULES = ("exclude", "include")


@dataclass
class Block:
    node: Node
    axes: dict[str, list[str | None]] = field(default_factory=dict)
    exclude: list[tuple[Condition, Node]] = field(default_factory=list)
    include: list[tuple[Row, Node]] = field(default_factory=list)

    @property
    def most_cells(self) -> int:
        return (math.prod(map(len, self.axes.values())) if self.axes else 0) + len(self.include)

    @property
    def axis_names(self) -> set[str]:
        return {*self.axes, *(axis for row, _ in self.include for axis in row)}


def read_block(node: Node) -> Block:
    block = Block(node)
    rules: dict[str, Node] = {}
    entries = []
    for key, key_node, value in node.pairs("A block is a map of axes, such as 'torch: [2.5.1, 2.6.0]'."):
        if names.fold(key) not in _RULES:
            entries.append((key, key_node, value))
        elif rules.setdefault(names.fold(key), value) is not value:
            raise repeated(key_node, rules[names.fold(key)])
    block.axes = _axes(entries)
    block.exclude = [(read_condition(row), row) for row in _excludes(rules.get("exclude", Node(None)))]
    block.include = [(_row(row), row) for row in rules.get("include", Node(None)).items()]
    if block.exclude and not block.axes:
        raise block.exclude[0][1].error(
            "'exclude' works on the axes of its own block, before 'include', and this block has none. "
            "Indent it like the axes that it is for."
        )
    if not block.axes and not block.include:
        raise node.error("This block has no axes. Give it one, such as 'torch: [2.5.1, 2.6.0]'.")
    if len(block.axis_names) > MAX_AXES:
        raise node.error(f"This block has {len(block.axis_names):,} axes, and the limit is {MAX_AXES}. Split it.")
    return block


def read_condition(node: Node, *, any_field: bool = False) -> Condition:
    """Text, a map, or a list of those that must all hold. An error in a map has the line of its own key."""
    if isinstance(node.value, list) and node.value:
        return Condition(tuple(term for item in node.value for term in read_condition(item, any_field=any_field).terms))
    if not isinstance(node.value, dict) or not node.value:
        with node:
            return parse_condition(node.value or "", any_field=any_field)
    terms: list[Term] = []
    for key, key_node, value in _by_toolkit(list(node.pairs(""))):
        with key_node:
            terms += parse_condition({key: value.plain()}, any_field=any_field).terms
    return Condition(tuple(terms))


def _excludes(node: Node) -> list[Node]:
    if len(node.items()) > MAX_EXCLUDES:
        raise node.error(f"This 'exclude' is over the limit of {MAX_EXCLUDES:,} rules. Use bounds, such as torch<2.4.")
    return node.items()


def _row(node: Node) -> Row:
    axes = _axes(list(node.pairs("A row of 'include' is a map, such as {torch: 2.5.1, cuda: 12.4}.")))
    if not axes:
        raise node.error("This row of 'include' is empty. Give it an axis, or delete it.")
    for axis, values in axes.items():
        if len(values) > 1:
            raise node.error(f"A row of 'include' has one value for {axis}. For several, write another block.")
    return {axis: values[0] for axis, values in axes.items()}


def _axes(entries: list[tuple[str, Node, Node]]) -> dict[str, list[str | None]]:
    axes: dict[str, list[str | None]] = {}
    first_seen: dict[str, Node] = {}
    for key, key_node, value in _flattened(_by_toolkit(entries)):
        with key_node:
            axis = _axis(key)
            values = _values(axis, value)
        if axis in axes:
            values = _restated(axis, axes[axis], values) or []
            if not values:
                raise repeated(key_node, first_seen[axis])
        axes[axis] = values
        first_seen.setdefault(axis, key_node)
    return axes


def _axis(key: str) -> str:
    if names.fold(key) == NAME:
        return NAME
    if names.fold(key).replace("_", "-") in SETTING_NAMES:
        raise InputError(f"{key!r} is a setting, not an axis. Move it to the top of the file, beside 'matrix'.")
    if names.fold(key) in _RULES:
        raise InputError(f"{key!r} cannot be inside a row. Indent it like the block's axes.")
    if key.lower() == "packages.torch":
        raise InputError("torch is an axis of its own. Move it out of 'packages'.")
    try:
        return names.axis_name(key)
    except InputError:
        if "." in key:
            raise
        raise names.unknown_axis(key, (NAME, *_RULES)) from None


def _values(axis: str, node: Node) -> list[str | None]:
    if axis == NAME:
        return [checked_name(node.required_text("'name'"))]
    if node.value == []:
        raise node.error(f"The list for {axis} is empty, so the block would have no cells. Fill it, or delete it.")
    if node.value is None and axis in ("torch", "python"):
        raise node.error(f"{axis} has no value. Give it one or delete it; for a cell without it, write [null].")
    written: dict[str | None, Node] = {}
    for item in node.items() or [node]:
        written.setdefault(_text(axis, item), item)
    values: dict[str | None, None] = {}
    for text, item in written.items():
        with item:
            values.update(dict.fromkeys(normal_value(axis, one) for one in expand_range(axis, text)))
    return list(values)


def _text(axis: str, item: Node) -> str | None:
    if axis == "modules" and isinstance(item.value, list):  # modules that are loaded together
        return " ".join(module.required_text("A module") for module in item.value)
    return item.text(axis)


def _restated(axis: str, first: list[str | None], second: list[str | None]) -> list[str | None] | None:
    """Real rows say `cuda: "128"` and `cuda_version: 12.8.1` together. The more precise one stands."""
    if axis in ("cuda", "rocm") and len(first) == len(second) == 1 and agree(first[0] or "", second[0] or ""):
        return max(first, second, key=lambda values: len(values[0] or ""))
    return None


def _flattened(entries: list[tuple[str, Node, Node]]) -> Iterator[tuple[str, Node, Node]]:
    for key, key_node, value in entries:
        family = names.family(key)
        if family is None:
            yield key, key_node, value
        elif value.value is not None:
            example = "{MY_VARIABLE: [null, 1]}" if family == "env" else "{numpy: [1.26.4, 2.1.3]}"
            advice = " What every cell needs goes under the 'install' setting." if family == "packages" else ""
            for member, member_node, inner in value.pairs(f"'{family}' is a map of axes, such as {example}.{advice}"):
                yield f"{family}.{member}", member_node, inner


def _by_toolkit(entries: list[tuple[str, Node, Node]]) -> list[tuple[str, Node, Node]]:
    """`toolkit_type: rocm` says which axis `toolkit_short_version` is."""
    keys = [names.fold(key) for key, _, _ in entries]
    if "toolkit_type" not in keys or "toolkit_short_version" not in keys:
        return entries
    _, key_node, value = entries[keys.index("toolkit_type")]
    vendors = [item.required_text("toolkit_type").lower() for item in value.items()]
    if vendors not in (["cuda"], ["rocm"]):
        raise key_node.error("toolkit_type must be one of cuda and rocm. Give each a block of its own.")
    return [
        (vendors[0] if folded == "toolkit_short_version" else key, key_node, value)
        for folded, (key, key_node, value) in zip(keys, entries, strict=True)
        if folded != "toolkit_type"
    ]
