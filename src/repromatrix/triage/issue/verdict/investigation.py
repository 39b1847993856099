"""Decides which stacks to try. The caller runs them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

from repromatrix.matrix.cell import Cell
from repromatrix.matrix.normalise import make_cell
from repromatrix.results.records import CellRecord, Status
from repromatrix.stack import builds
from repromatrix.triage.issue.packages import Package, distribution_of, pins_of
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Verdict
from repromatrix.triage.issue.verdict.case import Case
from repromatrix.util.versions import agree, minor_of, parts, sort_key

MOST_MISSING_PACKAGES = 3
MOST_BISECT_STEPS = 8  # on one axis
JUDGED = (Verdict.REPRODUCES, Verdict.DOES_NOT_REPRODUCE)

_MISSING_MODULE = re.compile(r"No module named '(\w+)'|\bModule (\w+) is not installed")


class Lab(Protocol):
    def run(self, cells: Sequence[Cell], install: Sequence[str]) -> list[Seen]: ...

    def releases(self, package: str, python: str | None) -> list[str]:
        """Oldest first, and none if the index does not say."""


@dataclass(frozen=True)
class Change:
    """Two versions with opposite verdicts, and no verdict between them."""

    axis: str
    before: str
    after: str
    reproduces_after: bool
    unjudged: Sequence[str]

    def as_json(self) -> dict[str, object]:
        outcomes = ("pass", "fail") if self.reproduces_after else ("fail", "pass")
        sides = dict(zip(("before", "after", "from", "to"), (self.before, self.after, *outcomes), strict=True))
        return {**sides, "unjudged": list(self.unjudged), "axis": self.axis}


class Investigation:
    def __init__(self, case: Case, lab: Lab, torches: Sequence[str]) -> None:
        """With `torches`, no other torch is installed."""
        self.case = case
        self.install = [package.name for package in case.packages]
        self.seen: dict[str, Seen] = {}  # by cell id
        self.changes: list[Change] = []
        self.newest: dict[str, str] = {}  # by axis, if it is known
        self._lab = lab
        self._given = torches

    def finding_on(self, seen: Seen) -> Finding:
        program = self.case.program
        if program.obstacle:
            return Finding(Verdict.CANNOT_RUN, program.obstacle)
        finding = self._as_it_seems(seen)
        if finding.verdict in JUDGED and program.confusion:
            return Finding(Verdict.UNCLEAR, program.confusion)
        if finding.verdict is Verdict.DOES_NOT_REPRODUCE and (doubt := self._doubt_about_a_pass()):
            return Finding(Verdict.UNCLEAR, f"it does not show, but {doubt}")
        return finding

    def _as_it_seems(self, seen: Seen) -> Finding:
        return self.case.symptom.judge(seen, list(self.seen.values()))

    def _doubt_about_a_pass(self) -> str | None:
        """A fault that shows on another stack has been tried, whatever the text gave reason to fear."""
        if self.case.is_intermittent:
            return "it is said to happen only at times; try `run --repeat`"
        if any(self._as_it_seems(seen).verdict is Verdict.REPRODUCES for seen in self.seen.values()):
            return None
        return next(iter(self.case.program.doubts), None)

    def run(self) -> None:
        case = self.case
        if case.program.obstacle:
            for torch in self._given or filter(None, [case.torch]):
                record = CellRecord.of(self._cell(torch), Status.NOT_RUN, case.program.obstacle)
                self.seen[record.id] = Seen(record)
            return

        torch_releases = self._torch_releases()
        torches = self._given or self._first_versions(case.torch, case.other_torches, torch_releases)
        self._try_first([self._cell(torch) for torch in torches] if torches else [self._cell(None)])
        if torches:
            self._follow("torch", torches, torch_releases, self._cell, may_search=not self._given)
        if case.suspect:
            self._vary(case.suspect)

    def _torch_releases(self) -> list[str]:
        if self._given:
            return list(builds.releases())
        if not self.case.uses_torch:
            return []
        releases = self._lab.releases("torch", None) or list(builds.releases())
        self.newest["torch"] = releases[-1]
        return releases

    def _first_versions(self, reported: str | None, named: Sequence[str], releases: Sequence[str]) -> list[str]:
        """Return the reporter's release, the newest, and a neighbour: one that the text names, or the minor before."""
        if not releases:
            return []

        def release_of(version: str) -> str:
            return next((release for release in reversed(releases) if agree(release, version)), version)

        start = release_of(reported or releases[-1])
        older = [release for release in releases if parts(minor_of(release)) < parts(minor_of(start))]
        neighbours = [release_of(version) for version in named[:1]] or older[-1:]
        return list(dict.fromkeys([start, releases[-1], *neighbours]))

    def _cell(self, torch: str | None) -> Cell:
        axes = {"torch": torch} if torch else {"cuda": "cpu"}
        is_reporters = bool(torch and self.case.torch and agree(torch, self.case.torch))
        axes |= pins_of(self.case.packages, is_reporters_torch=is_reporters)
        return make_cell({**axes, "gpus": "1"} if self.case.on_gpu and torch else axes)

    def _try_first(self, cells: Sequence[Cell]) -> None:
        """The program says what else it needs. The module that the report itself misses stays missing."""
        self._try(cells)
        for _ in range(MOST_MISSING_PACKAGES):
            missing = {name for seen in self.seen.values() if (name := self._missing_on(seen))}
            if not missing:
                return
            self.install += sorted(missing)
            self.case.program.edits += [f"installed `{name}`, which it turned out to need" for name in sorted(missing)]
            self.seen.clear()
            self._try(cells)

    def _missing_on(self, seen: Seen) -> str | None:
        match = _MISSING_MODULE.search(seen.trouble.message) if seen.trouble else None
        if match is None or self.finding_on(seen).verdict is Verdict.REPRODUCES:
            return None
        module = match[1] or match[2]
        name = distribution_of(module)
        is_the_bug = f"'{module}'" in self.case.symptom.quote
        return None if is_the_bug or name in (*self.install, "torch") else name

    def _try(self, cells: Sequence[Cell]) -> None:
        untried = list({cell.id: cell for cell in cells if cell.id not in self.seen}.values())
        for seen in self._lab.run(untried, self.install) if untried else ():
            self.seen[seen.cell.id] = replace(seen, is_reporters=self._is_reporters(seen.cell))

    def _is_reporters(self, cell: CellRecord) -> bool:
        case = self.case
        stated = {"torch": case.torch, **{f"packages.{package.name}": package.reported for package in case.packages}}
        pairs = [(cell.declared.get(axis), version) for axis, version in stated.items() if version]
        return bool(pairs) and all(declared and agree(declared, version) for declared, version in pairs)

    def _vary(self, suspect: Package) -> None:
        """Hold the rest as on a stack that shows the fault, and move the suspect."""
        axis = f"packages.{suspect.name}"
        start = min(
            self.seen.values(), key=lambda seen: (self._verdict(seen) is not Verdict.REPRODUCES, not seen.is_reporters)
        )
        observed = start.cell.observed
        installed = (observed.get("packages") or {}).get(suspect.name) or suspect.reported
        releases = self._lab.releases(suspect.name, minor_of(observed.get("python") or "") or None)
        if not installed or not releases:
            return
        self.newest[axis] = releases[-1]

        def cell_at(version: str) -> Cell:
            is_the_start = agree(version, installed)
            return make_cell(start.cell.declared if is_the_start else {**start.cell.declared, axis: version})

        versions = self._first_versions(installed, suspect.others, releases)
        self._try([cell_at(version) for version in versions])
        self._follow(axis, versions, releases, cell_at, may_search=True)

    def _follow(
        self,
        axis: str,
        tried: Sequence[str],
        releases: Sequence[str],
        cell_at: Callable[[str], Cell],
        *,
        may_search: bool,
    ) -> None:
        """Bisect wherever two neighbours have opposite verdicts, and note the changes that are left."""
        tried = list(tried)

        def changes() -> list[Change]:
            verdicts = {version: self._verdict(self.seen[cell_at(version).id]) for version in tried}
            judged = sorted((version for version in tried if verdicts[version] in JUDGED), key=sort_key)
            found = []
            for before, after in pairwise(judged):
                if verdicts[before] is not verdicts[after]:
                    between = [each for each in releases if sort_key(before) < sort_key(each) < sort_key(after)]
                    between = [each for each in between if not agree(each, before) and not agree(each, after)]
                    found.append(Change(axis, before, after, verdicts[after] is Verdict.REPRODUCES, between))
            return found

        for _ in range(MOST_BISECT_STEPS if may_search else 0):
            gaps = [[each for each in change.unjudged if each not in tried] for change in changes()]
            untried = next(filter(None, gaps), None)
            if untried is None:
                break
            tried.append(untried[len(untried) // 2])
            self._try([cell_at(tried[-1])])
        self.changes += changes()

    def _verdict(self, seen: Seen) -> Verdict:
        return self.finding_on(seen).verdict
