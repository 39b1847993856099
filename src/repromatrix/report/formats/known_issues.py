"""A run's new failures as entries of known-issues.yaml, each as narrow as the observed stacks allow."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

import yaml

from repromatrix.errors import InputError
from repromatrix.matrix.axes import all_fields, stack_fields
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.report.failures import like_failures
from repromatrix.report.grid import Column, Grid
from repromatrix.report.grouping import group
from repromatrix.results.records import XFAIL, Result, Run
from repromatrix.results.signature import steady_parts
from repromatrix.stack.observed import fields
from repromatrix.util.versions import minor_of

LONGEST_MATCH = 120  # characters of the message
MOST_MATCH_PARTS = 4  # each further one makes a search that fails slower

_SPECIAL_IN_A_PATTERN = re.compile(r"[\\.^$*+?{}\[\]|()]")  # re.escape would also escape every space
_SPECIAL_IN_A_GLOB = re.compile(r"[*?[]")
# An entry is matched against the message as it was before masking.
_NOT_MATCHABLE = re.compile(
    r"""
    \S* (?: \$\{ | \*\*\* | <[\w-]+> | / ) \S*     # a word with a mask or a path in it
    | (?<=[\s'"(=]) [.~] (?![^\s'"),:])            # the project's folder, or the home folder
    | (?<=[\s'"(=]) (?=[\w-]+\.[A-Za-z])           # where the project's folder stood, before a file's name
    | [^ -~]                                       # what a pattern may not hold
    """,
    re.VERBOSE,
)

Where = dict[str, str]


def render(run: Run) -> str:
    grid = Grid(run)
    used_ids = {XFAIL, *run.header.known_issues}
    entries = []
    for alike in like_failures(grid):
        if not alike[0].failed:  # an error is never known
            continue
        for repros, where in _extents(grid, alike):
            entry: dict[str, object] = {"id": _new_id(repros[0], used_ids)}
            entry["repro"] = [_as_glob(repro) for repro in repros]
            if match := _match_for(alike[0].message):
                entry["match"] = match
            if where:
                entry["where"] = where
            entries.append(entry)

    # The line break ends the last line of a file that lacks one.
    lines = ["", *(f"# {notice}" for notice in grid.notices)]
    if not entries:
        return "\n".join([*lines, "# This run has no new failure.", ""])
    lines.append("# Give each entry its `link` and `workaround`, if there are any.")
    return "\n".join([*lines, yaml.safe_dump(entries, sort_keys=False, allow_unicode=True, width=10_000)])


def _extents(grid: Grid, failures: Sequence[Result]) -> Iterator[tuple[list[str], Where]]:
    """Yield repros that fail on the same stacks, with a condition for those. Some stacks need one each."""
    by_repro = group(failures, lambda result: result.repro)
    by_columns = group(by_repro, lambda repro: tuple(map(grid.column_of, by_repro[repro])))
    for failing, repros in by_columns.items():
        others = [column for column in grid.columns if column not in failing]
        where, also_covered = _condition_for(failing, others)
        if not also_covered:
            yield repros, where
            continue
        conditions = [_condition_for([column], others)[0] for column in failing]
        for index, condition in enumerate(conditions):
            if condition not in conditions[:index]:
                yield repros, condition


def _condition_for(failing: Collection[Column], others: Sequence[Column]) -> tuple[Where, list[Column]]:
    """Return a condition that names the releases of torch, and what else leaves out `others`; and those it cannot."""
    names = ["torch", "gpus", *stack_fields()]
    for column in [*failing, *others]:
        names += column.cell.declared
    names += [field.name for field in all_fields() if field.tells_headings_apart]

    where = {}
    covered = list(others)
    for name in dict.fromkeys(names):
        value = "|".join(dict.fromkeys(_value_of(name, column) for column in failing))
        if not all(_holds(name, value, column) for column in failing):
            continue
        still_covered = [column for column in covered if _holds(name, value, column)]
        if name == "torch" or len(still_covered) < len(covered):
            where[name] = value
            covered = still_covered
    return where, covered


def _value_of(name: str, column: Column) -> str:
    value = fields(column.cell.observed).get(name, "null")
    if name == "torch":
        return value.partition("+")[0]
    if name == "python":
        return minor_of(value)
    return value


def _holds(name: str, value: str, column: Column) -> bool:
    if "${" in value or "***" in value:  # masked, so a run would not observe it
        return False
    try:
        return parse_condition({name: value}, any_field=True).holds(fields(column.cell.observed))
    except InputError:
        return False


def _match_for(message: str) -> str:
    """Return a pattern for the start of a message, without what may differ on the next run."""
    parts = []
    for matchable in _NOT_MATCHABLE.split(message.partition("\n")[0]):
        parts += [part.strip() for part in steady_parts(matchable)]

    room = LONGEST_MATCH
    escaped = []
    for part in itertools.islice(filter(None, parts), MOST_MATCH_PARTS):
        if room > 0:
            escaped.append(_SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", part[:room]))
        room -= len(part)
    return ".*".join(escaped)


def _as_glob(repro: str) -> str:
    """Return a glob for one repro. Brackets alone need no escape."""
    if "[" in repro and ("*" in repro or "?" in repro):
        return _SPECIAL_IN_A_GLOB.sub(r"[\g<0>]", repro)
    return repro


def _new_id(repro: str, used_ids: set[str]) -> str:
    """Return an id made of a test's or a file's name, and add it to `used_ids`."""
    file, _, test = repro.partition("::")
    function, _, _ = test.partition("[")
    name = function.rpartition("::")[2] or PurePosixPath(file).stem
    stem = name.removeprefix("test_").replace("_", "-") or "failure"
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    issue_id = next(candidate for candidate in candidates if candidate not in used_ids)
    used_ids.add(issue_id)
    return issue_id
