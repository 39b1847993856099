"""A rule in words. Only measured values are named, and a range says how many it holds."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby

from repromatrix.matrix.words import axis_name, setting
from repromatrix.triage.explain.evidence import Column
from repromatrix.triage.explain.rules import Rule, Split, clauses
from repromatrix.util.text import count, listed


def describe(rule: Rule, split: Split, measured: Sequence[int]) -> str:
    """`measured` also holds the rows that fail in other ways, which are not untested."""
    passing = split.passes_for(*rule.columns)
    first = rule.columns[0]
    if len(rule.columns) == 1:
        failing = first.at(split.failing)
        named = failing == {None}
        passes = f"passes {phrase(first, first.at(passing), named=named)}"
        return "; ".join([f"fails {phrase(first, failing)}", passes, *_untested(first, failing, measured)])
    if rule.shape == "table":
        second = rule.columns[1]
        fails = ", and ".join(
            f"{phrase(first, ones, 'or')} together {phrase(second, others, 'or')}"
            for ones, others in clauses(first, second, split.failing)
        )
        return f"fails {fails}; passes in {count(len(passing), 'other cell')}"
    inside, outside = (split.failing, passing) if rule.shape == "all" else (passing, split.failing)
    together = " together ".join(phrase(column, column.at(inside), "or") for column in rule.columns)
    either = ", or ".join(
        phrase(column, values, "or") for column in rule.columns if (values := column.at(outside) - column.at(inside))
    )
    return f"fails {together}; passes {either}" if rule.shape == "all" else f"fails {either}; passes {together}"


def phrase(column: Column, values: Collection[str | None], word: str = "and", *, named: bool = True) -> str:
    """ "with driver 535 and 550", "with 2 GPUs", "on the CPU"."""
    axis = column.axis
    absent = "0" if axis == "gpus" else None
    present = _spans(column, [value for value in values if value is not None and value != absent])
    pieces = []
    if present and axis == "gpus":
        pieces.append(f"with {setting(axis, listed(present, word))}")
    elif present and axis.startswith("env."):
        pieces.append(f"with {listed([setting(axis, value) for value in present], word)}")
    elif present:
        pieces.append(f"with {setting(axis, listed(present, word)) if named else listed(present, word)}")
    if absent in values:
        pieces.append("on the CPU" if axis in ("gpus", "driver", "gpu", "arch") else f"with {setting(axis, None)}")
    return f" {word} ".join(pieces)


def _spans(column: Column, values: list[str]) -> list[str]:
    values.sort(key=column.rank.__getitem__)
    if not column.ordered or column.axis == "gpus":
        return values
    spans = []
    for _, group in groupby(enumerate(values), lambda pair: column.rank[pair[1]] - pair[0]):
        run = [value for _, value in group]
        spans += run if len(run) < 4 else [f"{run[0]} to {run[-1]} ({len(run)} measured)"]
    return spans


def _untested(column: Column, failing: set[str | None], measured: Sequence[int]) -> list[str]:
    values = sorted(column.at(measured) - {None}, key=column.rank.__getitem__)
    if not column.ordered or column.axis == "gpus" or not values:
        return []
    sides = [side for side, end in (("older", values[0]), ("newer", values[-1])) if end in failing]
    what = "drivers" if column.axis == "driver" else f"{axis_name(column.axis)} versions"
    return [f"{' and '.join(sides)} {what} untested"] if sides else []
