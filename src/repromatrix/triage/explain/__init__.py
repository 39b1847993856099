"""For each failing repro: the smallest rule that fits the measured cells, and the way out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from repromatrix.matrix.words import axis_name
from repromatrix.results.records import Result, Run
from repromatrix.results.signature import signature
from repromatrix.triage.explain.confounders import rivals_text, settling_cell
from repromatrix.triage.explain.evidence import ON_THE_GPU, Column, Evidence
from repromatrix.triage.explain.rules import Rule, Split, one_axis, smallest_rules
from repromatrix.triage.explain.text import describe, phrase
from repromatrix.triage.explain.workarounds import Neighbours, Workaround
from repromatrix.util.text import count, listed, plain

MOST_FAILURES = 4  # kinds of failure explained for one repro; the rest are count
MOST_WORKAROUNDS = 5  # for one kind of failure: each costs a pass over the cells


@dataclass(frozen=True)
class Explanation:
    repro: str
    rule: str
    axes: list[str]
    workarounds: tuple[Workaround, ...] = ()
    next_cell: str | None = None

    @property
    def workaround(self) -> str | None:
        """The one that changes least."""
        return plain(str(min(self.workarounds, key=lambda one: len(one.changes)))) if self.workarounds else None

    def as_json(self) -> dict[str, Any]:
        return {
            "repro": self.repro,
            "rule": self.rule,
            "axes": self.axes,
            "workarounds": [
                {"cell": one.cell, "passing": one.passing, "changes": list(one.changes)} for one in self.workarounds
            ],
            "next_cell": self.next_cell,
        }


def explain(run: Run, cells: Collection[str] | None = None) -> list[Explanation]:
    """With `cells`, only for repros that fail there, with those cells' workarounds. Every cell is still evidence."""
    by_repro: dict[str, list[Result]] = {}
    for result in run.results:
        if result.measured:
            by_repro.setdefault(result.repro, []).append(result)
    failing = {
        repro: results
        for repro, results in by_repro.items()
        if any(result.failed and (cells is None or result.cell in cells) for result in results)
    }
    if not failing:
        return []
    _add_clean_imports(failing, run.results)
    explainer = _Explainer(Evidence(run.cells), cells)
    return [found for repro in sorted(failing) if (found := explainer.explain(repro, failing[repro]))]


def roll_up(explanations: Iterable[Explanation]) -> list[Explanation]:
    """One line for a file's cases that fail alike, named "FILE (3 cases)"."""
    groups: dict[tuple[str, str, str | None], list[Explanation]] = {}
    for one in explanations:
        groups.setdefault((one.repro.partition("::")[0], one.rule, one.workaround), []).append(one)
    return [group[0] if len(group) == 1 else replace(group[0], repro=_title(group)) for group in groups.values()]


def _add_clean_imports(failing: dict[str, list[Result]], results: Sequence[Result]) -> None:
    """Where a test file fails as it is imported, a cell that went on to measure its tests is one where that passed."""
    seen = {(result.cell, result.stack, result.repro) for result in results if result.repro in failing}
    for result in results:
        if result.measured and result.file in failing and (key := (result.cell, result.stack, result.file)) not in seen:
            seen.add(key)
            failing[result.file].append(replace(result, repro=result.file, outcome="pass", message=""))


def _title(group: Sequence[Explanation]) -> str:
    tests = {one.repro.partition("[")[0] for one in group}
    return f"{tests.pop() if len(tests) == 1 else group[0].repro.partition('::')[0]} ({len(group)} cases)"


class _Explainer:
    def __init__(self, evidence: Evidence, wanted: Collection[str] | None) -> None:
        self.evidence = evidence
        self.wanted = wanted
        self.seen: dict[tuple[tuple[int, ...], ...], Explanation] = {}  # a suite's cases mostly share one pattern

    def explain(self, repro: str, results: Sequence[Result]) -> Explanation | None:
        rows = {
            row: result for result in results if (row := self.evidence.row.get((result.cell, result.stack))) is not None
        }
        kinds: dict[str, list[int]] = {}
        passing: list[int] = []
        unopened: list[int] = []
        for row in sorted(rows):
            if rows[row].failed:
                kinds.setdefault(signature(rows[row]), []).append(row)
            else:
                (unopened if rows[row].used_gpu is False and self.evidence.on_gpu[row] else passing).append(row)
        if not kinds:
            return None
        shown = sorted(sorted(kinds.values(), key=len, reverse=True)[:MOST_FAILURES])
        measured = sorted(rows.keys() - set(unopened))
        parts = []
        for failing in shown:
            on_the_gpu = any(rows[row].used_gpu for row in failing)
            split = Split(tuple(failing), tuple(passing), () if on_the_gpu else tuple(unopened))
            parts.append(self._one_kind(split, tuple(sorted([*measured, *split.unopened]))))
        rule = parts[0].rule
        if len(kinds) > 1:
            ways = [
                f'({number}) "{plain(rows[failing[0]].message or rows[failing[0]].outcome, 80)}" {part.rule}'
                for number, (failing, part) in enumerate(zip(shown, parts, strict=True), 1)
            ]
            rest = f"; and {len(kinds) - len(shown)} rarer ones" if len(kinds) > len(shown) else ""
            rule = f"{len(kinds)} different failures: {'; '.join(ways)}{rest}"
        axes = list(dict.fromkeys(axis for part in parts for axis in part.axes))
        if unopened and (not axes or ON_THE_GPU.intersection(axes) or any(one.used_gpu for one in rows.values())):
            rule += f"; no evidence about the GPU from {count(len(unopened), 'pass')} that did not open it"
        if len({result.source for result in rows.values()}) > 1:
            rule += "; the repro's source was not the same in every cell"
        workarounds = tuple(one for part in parts for one in part.workarounds)
        next_cell = next((plain(part.next_cell) for part in parts if part.next_cell), None)
        return Explanation(repro, plain(rule), axes, workarounds, next_cell)

    def _one_kind(self, split: Split, measured: tuple[int, ...]) -> Explanation:
        key = (tuple(split.failing), tuple(split.passing), tuple(split.unopened), measured)
        if key not in self.seen:
            self.seen[key] = self._fit(split, measured)
        return self.seen[key]

    def _fit(self, split: Split, measured: Sequence[int]) -> Explanation:
        rules = self._without_echoes(smallest_rules(self.evidence, split), split)
        columns = list(dict.fromkeys(column for rule in rules for column in rule.columns))
        passing = split.passes_for(*(rules[0].columns if rules else self.evidence.main))
        text = describe(rules[0], split, measured) if rules else self._no_rule(split, measured)
        if not passing:
            return Explanation("", text, [])
        neighbours = Neighbours(self.evidence, passing, columns)
        cells = self.evidence.cells
        asked = [row for row in split.failing if self.wanted is None or cells[row].id in self.wanted]
        workarounds = tuple(filter(None, map(neighbours.workaround, asked[:MOST_WORKAROUNDS])))
        next_cell = None
        if len(rules) > 1:
            text += rivals_text(rules, columns)
            next_cell = settling_cell(rules, split, self.evidence)
        if rules:
            text += self._hidden_in_environments(columns, split)
        return Explanation("", text, [column.axis for column in columns], workarounds, next_cell)

    def _without_echoes(self, rules: list[Rule], split: Split) -> list[Rule]:
        """Drops rules that restate another: the build is CUDA again, and a CPU cell lacks every GPU axis at once."""
        found = {frozenset(column.axis for column in rule.columns) for rule in rules}

        def restates(rule: Rule, column: Column) -> bool:
            rest = {other.axis for other in rule.columns if other is not column}
            if column.axis == "build" and any(frozenset({*rest, axis}) in found for axis in ("cuda", "rocm")):
                return True
            if column.axis == "interpreter":
                return len(rules) > 1
            failing, passing = column.at(split.failing), column.at(split.passes_for(column))
            only_absence = {None} in (failing, passing - failing)
            gpu_or_not = column.axis in ON_THE_GPU and column.axis != "gpus" and only_absence
            return gpu_or_not and frozenset({*rest, "gpus"}) in found and self._absent_only_on_cpu(column, split)

        return [rule for rule in rules if not any(restates(rule, column) for column in rule.columns)]

    def _absent_only_on_cpu(self, column: Column, split: Split) -> bool:
        rows = [*split.failing, *split.passing]
        return all((column.values[row] is None) != self.evidence.on_gpu[row] for row in rows)

    def _no_rule(self, split: Split, measured: Sequence[int]) -> str:
        failing, total = len(split.failing), len(measured)
        if split.passing:
            if not self.evidence.twins.at(split.failing).isdisjoint(self.evidence.twins.at(split.passing)):
                return f"fails in {failing} of {total} cells, and passes on the same observed stack: try --repeat"
            return f"fails in {failing} of {total} cells; no simple rule fits them"
        if failing + len(split.unopened) == total:
            where = "the only cell" if failing == 1 else f"all {failing} cells"
            return f"fails in {where} {'that can tell' if split.unopened else 'measured'}; none passes to compare with"
        others = Split(split.failing, sorted(set(measured).difference(split.failing, split.unopened)))
        for rule in one_axis(self.evidence.main, others):
            return f"fails {phrase(rule.columns[0], rule.columns[0].at(split.failing))}; no cell passes"
        return f"fails in {failing} of {total} cells; no cell passes"

    def _hidden_in_environments(self, named: Sequence[Column], split: Split) -> str:
        """In environments that we did not build, other packages do not follow from the axes."""
        rows = [*split.failing, *split.passing, *split.unopened]
        if not any(len(column.at(rows)) > 1 for column in self.evidence.places):
            return ""
        unnamed = [column for column in self.evidence.details if column not in named and column.axis != "interpreter"]
        names = [axis_name(rule.columns[0].axis) for rule in one_axis(unnamed, split)]
        return f"; these environments also differ in {listed(names, limit=4)}" if names else ""
