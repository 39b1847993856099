"""Reads one block of a matrix: its axes, and its `exclude` and `include` rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.matrix.cell import BlockSettings
from repromatrix.matrix.conditions.parse import Condition, Term, parse_condition
from repromatrix.matrix.file import read_settings
from repromatrix.matrix.file.nodes import Node, Pair, repeated
from repromatrix.matrix.file.setting_readers import BLOCK_READERS
from repromatrix.matrix.ids import checked_name
from repromatrix.matrix.settings import SETTING_NAMES
from repromatrix.matrix.values import expand_range, normal_value
from repromatrix.util.versions import agree

MAX_AXES = 100
MAX_EXCLUDES = 1000

NAME = "name"  # not an axis, but `include` treats it as one
_RULE_KEYS = ("exclude", "include")
OTHER_BLOCK_KEYS = (NAME, *_RULE_KEYS, *BLOCK_READERS)

Row = dict[str, str | None]  # one value for each axis
Values = list[str | None]

_NEEDS_A_VALUE = ("torch", "python")  # an empty one is more likely a slip than a wish for a cell without it
_FAMILY_EXAMPLES = {
    "env": "{MY_VARIABLE: [null, 1]}.",
    "packages": "{numpy: [1.26.4, 2.1.3]}. What every cell needs goes under the 'install' setting.",
}
_ANY_FAMILY_EXAMPLE = "{NAME: [1, 2]}."
# Pasted matrices may say `toolkit_type: rocm` and `toolkit_short_version: 6.1` for `rocm: 6.1`.
_TOOLKIT_TYPE = "toolkit_type"
_TOOLKIT_VERSION = "toolkit_short_version"


class Exclude(NamedTuple):
    condition: Condition
    node: Node


class Include(NamedTuple):
    row: Row
    node: Node


@dataclass(frozen=True)
class Block:
    node: Node
    axes: dict[str, Values]
    exclude: list[Exclude]
    include: list[Include]
    settings: BlockSettings

    @property
    def most_cells(self) -> int:
        """How many cells it has if nothing is excluded, and each row of `include` is a cell of its own."""
        if not self.axes:
            return len(self.include)
        combinations = math.prod(len(values) for values in self.axes.values())
        return combinations + len(self.include)

    @property
    def axis_names(self) -> set[str]:
        axes = set(self.axes)
        for include in self.include:
            axes.update(include.row)
        return axes


def read_block(node: Node) -> Block:
    axis_pairs = []
    others: dict[str, Node] = {}
    for pair in node.pairs("A block is a map of axes, such as 'torch: [2.5.1, 2.6.0]'."):
        key = names.fold(pair.key).replace("_", "-")
        if key not in _RULE_KEYS and key not in BLOCK_READERS:
            axis_pairs.append(pair)
        elif others.setdefault(key, pair.value) is not pair.value:
            raise repeated(pair.key_node, others[key])
    absent = Node(None)
    block = Block(
        node,
        axes=_read_axes(axis_pairs),
        exclude=_read_excludes(others.get("exclude", absent)),
        include=[_read_include(row) for row in others.get("include", absent).items()],
        settings=read_settings.from_block({key: value for key, value in others.items() if key in BLOCK_READERS}),
    )
    _check_block(block)
    return block


def _check_block(block: Block) -> None:
    if block.exclude and not block.axes:
        raise block.exclude[0].node.error(
            "'exclude' works on the axes of its own block, before 'include', and this block has none. "
            "Indent it like the axes that it is for."
        )
    if not block.axes and not block.include:
        raise block.node.error("This block has no axes. Give it one, such as 'torch: [2.5.1, 2.6.0]'.")
    axis_count = len(block.axis_names)
    if axis_count > MAX_AXES:
        raise block.node.error(f"This block has {axis_count:,} axes, and the limit is {MAX_AXES}. Split it.")


def read_condition(node: Node, *, any_field: bool = False) -> Condition:
    """Read text, a map, or a list of those that must all hold. An error in a map has the line of its own key."""
    terms: list[Term] = []
    if isinstance(node.value, str) or not node.value:
        with node:
            terms += parse_condition(node.value or "", any_field=any_field).terms
    elif isinstance(node.value, list):
        for item in node.value:
            terms += read_condition(item, any_field=any_field).terms
    else:
        for pair in _with_toolkit_resolved(list(node.value.values())):
            with pair.key_node:
                terms += parse_condition({pair.key: pair.value.plain()}, any_field=any_field).terms
    return Condition(tuple(terms))


def _read_excludes(node: Node) -> list[Exclude]:
    rules = node.items()
    if len(rules) > MAX_EXCLUDES:
        raise node.error(f"This 'exclude' is over the limit of {MAX_EXCLUDES:,} rules. Use bounds, such as torch<2.4.")
    return [Exclude(read_condition(rule), rule) for rule in rules]


def _read_include(node: Node) -> Include:
    axes = _read_axes(node.pairs("A row of 'include' is a map, such as {torch: 2.5.1, cuda: 12.4}."))
    if not axes:
        raise node.error("This row of 'include' is empty. Give it an axis, or delete it.")
    row = {}
    for axis, values in axes.items():
        if len(values) > 1:
            raise node.error(f"A row of 'include' has one value for {axis}. For several, write another block.")
        row[axis] = values[0]
    return Include(row, node)


def _read_axes(pairs: list[Pair]) -> dict[str, Values]:
    axes: dict[str, Values] = {}
    first_keys: dict[str, Node] = {}
    for pair in _with_families_flattened(_with_toolkit_resolved(pairs)):
        with pair.key_node:
            axis = _read_axis_name(pair.key)
            values = _read_values(axis, pair.value)
        if axis not in axes:
            axes[axis] = values
            first_keys[axis] = pair.key_node
        elif _is_restated(axis, axes[axis], values):
            axes[axis] = max(axes[axis], values, key=_precision)
        else:
            raise repeated(pair.key_node, first_keys[axis])
    return axes


def _is_restated(axis: str, first: Values, second: Values) -> bool:
    """Whether one version is given twice, as real rows do with `cuda: "128"` and `cuda_version: 12.8.1`."""
    if axis not in TOOLKITS or len(first) != 1 or len(second) != 1:
        return False
    return agree(first[0] or "", second[0] or "")


def _precision(values: Values) -> int:
    (version,) = values
    return len(version or "")


def _read_axis_name(key: str) -> str:
    folded = names.fold(key)
    if folded == NAME:
        return NAME
    if folded.replace("_", "-") in BLOCK_READERS:
        raise InputError(f"{key!r} is for a whole block, not a row. Give this row a block of its own.")
    if folded.replace("_", "-") in SETTING_NAMES:
        raise InputError(f"{key!r} is a setting, not an axis. Move it to the top of the file, beside 'matrix'.")
    if folded in _RULE_KEYS:
        raise InputError(f"{key!r} cannot be inside a row. Indent it like the block's axes.")
    if key.lower() == "packages.torch":
        raise InputError("torch is an axis of its own. Move it out of 'packages'.")
    try:
        return names.axis_name(key)
    except InputError:
        if "." in key:  # the error is about a family or its member
            raise
        raise names.unknown_axis(key, OTHER_BLOCK_KEYS) from None


def _read_values(axis: str, node: Node) -> Values:
    """Return an axis's values in their normal forms, each once."""
    if axis == NAME:
        return [checked_name(node.required_text("'name'"))]
    if node.value == []:
        raise node.error(f"The list for {axis} is empty, so the block would have no cells. Fill it, or delete it.")
    if node.value is None and axis in _NEEDS_A_VALUE:
        raise node.error(f"{axis} has no value. Give it one or delete it; for a cell without it, write [null].")

    # Repeats are dropped before ranges are expanded, since aliases can repeat a long range very many times.
    written: dict[str | None, Node] = {}
    for item in node.items() or [node]:
        written.setdefault(_item_text(axis, item), item)
    values: dict[str | None, None] = {}  # an ordered set
    for text, item in written.items():
        with item:
            for spelling in expand_range(axis, text):
                values[normal_value(axis, spelling)] = None
    return list(values)


def _item_text(axis: str, item: Node) -> str | None:
    if axis == "modules" and isinstance(item.value, list):  # modules that are loaded together
        return " ".join(module.required_text("A module") for module in item.value)
    return item.text(axis)


def _with_families_flattened(pairs: list[Pair]) -> Iterator[Pair]:
    """Turn `env: {A: 1, B: 2}` into `env.A: 1` and `env.B: 2`."""
    for pair in pairs:
        family = names.family(pair.key)
        if family is None:
            yield pair
        elif pair.value.value is not None:
            example = _FAMILY_EXAMPLES.get(family, _ANY_FAMILY_EXAMPLE)
            for member in pair.value.pairs(f"'{family}' is a map of axes, such as {example}"):
                yield Pair(f"{family}.{member.key}", member.key_node, member.value)


def _with_toolkit_resolved(pairs: list[Pair]) -> list[Pair]:
    """Replace a toolkit's type and version with the one axis that they mean."""
    keys = [names.fold(pair.key) for pair in pairs]
    if _TOOLKIT_TYPE not in keys or _TOOLKIT_VERSION not in keys:
        return pairs
    toolkit = _read_toolkit(pairs[keys.index(_TOOLKIT_TYPE)])
    resolved = []
    for key, pair in zip(keys, pairs, strict=True):
        if key == _TOOLKIT_VERSION:
            resolved.append(pair._replace(key=toolkit))
        elif key != _TOOLKIT_TYPE:
            resolved.append(pair)
    return resolved


def _read_toolkit(toolkit_type: Pair) -> str:
    toolkits = [item.required_text(_TOOLKIT_TYPE).lower() for item in toolkit_type.value.items()]
    if len(toolkits) != 1 or toolkits[0] not in TOOLKITS:
        raise toolkit_type.key_node.error("toolkit_type must be one of cuda and rocm. Give each a block of its own.")
    return toolkits[0]
