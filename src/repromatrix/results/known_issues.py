"""known-issues.yaml: the failures that are expected, and where."""

from __future__ import annotations

import itertools
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.incell.wire import Outcome
from repromatrix.matrix import names
from repromatrix.matrix.axes.spelling import check_text
from repromatrix.matrix.conditions.parse import Condition
from repromatrix.matrix.file import yaml_file
from repromatrix.matrix.file.blocks import read_condition
from repromatrix.matrix.file.nodes import Node
from repromatrix.results.records import FAILURES, XFAIL, Result
from repromatrix.util.patterns import Pattern

log = logging.getLogger(__name__)

_KEYS = ("id", "repro", "match", "where", "link", "workaround")
_REQUIRED_KEYS = {"id": "id: sdpa-nan", "repro": "repro: repro/sdpa.py"}  # each with an example
_HEADINGS = ("known_issues", "issues")
_SEPARATOR = re.compile("::|/")  # between a repro's folders, file, class and test
_HIDDEN_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\xa0]")  # a control other than tab, or a non-breaking space


@dataclass(frozen=True)
class KnownIssue:
    id: str
    repros: tuple[str, ...]  # globs
    match: Pattern | None
    # The same expression, with time of its own: the messages of other repros must not use up that of `match`.
    match_elsewhere: Pattern | None
    where: Condition
    link: str | None
    workaround: str | None

    def covers(self, repro: str) -> bool:
        return any(_covers(glob, repro) for glob in self.repros)

    def applies(self, repro: str, fields: Mapping[str, str]) -> bool:
        return self.covers(repro) and self.where.holds(fields)

    def describes(self, message: str) -> bool:
        return self.match is None or self.match.found_in(message)

    def resembles(self, message: str) -> bool:
        return self.match_elsewhere is not None and self.match_elsewhere.found_in(message)


@dataclass(frozen=True)
class KnownIssues:
    entries: tuple[KnownIssue, ...] = ()

    def judge(self, result: Result, fields: Mapping[str, str], *, generic_message: bool = False) -> Result:
        """Return the result with its marks for the observed stack `fields`, in place of any earlier ones.

        `generic_message` says that unrelated repros end with this message too: a signal, a bare exit status or a
        timeout. The failure can then only look like an issue of its own repro.
        """
        known = None
        looks_like = None
        not_reproduced = None
        if result.failed:
            known = self.issue_for(result.repro, result.outcome, result.message, fields)
            if known is None and result.known == XFAIL:
                known = XFAIL
            if known is None:
                looks_like = self._lookalike(result, fields, generic_message)
        elif result.outcome == Outcome.PASS:
            not_reproduced = self._applying(result, fields)
        return replace(result, known=known, looks_like=looks_like, not_reproduced=not_reproduced)

    def issue_for(self, repro: str, outcome: Outcome, message: str, fields: Mapping[str, str]) -> str | None:
        """Return the id of the first issue that covers one failure of `repro`. An error is never covered."""
        if outcome not in FAILURES:
            return None
        for entry in self.entries:
            if entry.applies(repro, fields) and entry.describes(message):
                return entry.id
        return None

    def _applying(self, result: Result, fields: Mapping[str, str]) -> str | None:
        for entry in self.entries:
            if entry.applies(result.repro, fields):
                return entry.id
        return None

    def _lookalike(self, failure: Result, fields: Mapping[str, str], generic_message: bool) -> str | None:
        """Return the id of an issue with this message, preferring one of the same repro."""
        # An entry that applies has been searched already, and did not describe the failure.
        others = [entry for entry in self.entries if not entry.applies(failure.repro, fields)]
        alike = [entry for entry in others if entry.resembles(failure.message)]
        for entry in alike:
            if entry.covers(failure.repro):
                return entry.id
        if alike and not generic_message:
            return alike[0].id
        return None

    def notes(self) -> dict[str, dict[str, str | None]]:
        """Return what a run's header keeps of each issue."""
        return {entry.id: {"link": entry.link, "workaround": entry.workaround} for entry in self.entries}


@lru_cache(maxsize=65536)  # every cell asks about the same globs and repros
def _covers(glob: str, repro: str) -> bool:
    """Whether a glob names a repro. A folder covers its files, a file or a class its tests, and a test its cases."""
    spellings = _spellings(glob, repro_is_test="::" in repro)
    pairs = itertools.product(_enclosing_names(repro), spellings)
    return any(fnmatchcase(name, spelling) for name, spelling in pairs)


def _enclosing_names(repro: str) -> set[str]:
    """Return "a", "a/b.py", "a/b.py::test" and the repro itself for "a/b.py::test[case]"."""
    file, colons, test = repro.partition("::")
    without_case = file + colons + test.partition("[")[0]
    enclosing = {repro, without_case}
    for separator in _SEPARATOR.finditer(without_case):
        enclosing.add(without_case[: separator.start()])
    return enclosing


def _spellings(glob: str, *, repro_is_test: bool) -> set[str]:
    """Return the fnmatch patterns that a glob may mean.

    Brackets are how pytest writes a case, but in a file's name they may also be a set: test_[ab].py.
    """
    spellings = {_literal_brackets(glob)}
    file, colons, test = glob.partition("::")
    if file.endswith(".py") and (repro_is_test or not colons):
        spellings.add(file + colons + _literal_brackets(test))
    return spellings


def _literal_brackets(glob: str) -> str:
    if "[[]" in glob:  # the user has escaped them
        return glob
    return glob.replace("[", "[[]")


def load_known_issues(path: Path) -> KnownIssues:
    if not os.path.lexists(path):
        _refuse_misnamed_file(path)
        log.debug("no known issues: %s does not exist", path)
        return KnownIssues()
    entries: dict[str, KnownIssue] = {}
    with yaml_file.reading(path) as document:
        for node in _entry_nodes(document):
            entry = _read_entry(node)
            if entry.id in entries:
                raise node.error(f"The id {entry.id!r} is repeated. Give each entry its own; 'repro' may be a list.")
            entries[entry.id] = entry
    log.debug("known issues in %s: %d", path, len(entries))
    return KnownIssues(tuple(entries.values()))


def _refuse_misnamed_file(path: Path) -> None:
    for stem in (path.stem, path.stem.replace("-", "_")):
        for suffix in (".yaml", ".yml"):
            misnamed = path.with_name(stem + suffix)
            if os.path.lexists(misnamed):
                raise InputError(f"Known issues are read from {path.name}. Rename this file.", file=misnamed)


def _entry_nodes(document: Node) -> list[Node]:
    """Return the entries, which may stand under one heading."""
    if isinstance(document.value, dict) and len(document.value) == 1:
        (only,) = document.value.values()
        if names.fold(only.key) in _HEADINGS:
            return only.value.items()
    return document.items()


def _read_entry(node: Node) -> KnownIssue:
    keys = node.record("A known issue", _KEYS)
    for key, example in _REQUIRED_KEYS.items():
        if key not in keys or not keys[key].items():
            raise node.error(f"This known issue has no {key!r}. Add one, such as '{example}'.")
    issue_id = _read_line(keys["id"], "id")
    if issue_id == XFAIL:
        raise keys["id"].error(f"The id {XFAIL!r} is kept for tests marked xfail. Choose another.")
    match = None
    match_elsewhere = None
    if "match" in keys:
        name = f"the match of the known issue {issue_id!r}"
        match = _read_pattern(keys["match"], name)
        match_elsewhere = Pattern(match.expression, name, "that failure is not said to look like it")
    return KnownIssue(
        id=issue_id,
        link=_read_note(keys, "link"),
        workaround=_read_note(keys, "workaround"),
        repros=tuple(_read_glob(item) for item in keys["repro"].items()),
        match=match,
        match_elsewhere=match_elsewhere,
        where=read_condition(keys["where"], any_field=True) if "where" in keys else Condition(),
    )


def _read_line(node: Node, key: str) -> str:
    with node:
        text = node.required_text(key)
        check_text(text)
    return text


def _read_glob(node: Node) -> str:
    path, colons, test = _read_line(node, "repro").partition("::")
    return (path.replace("\\", "/") + colons + test).removeprefix("./").rstrip("/")


def _read_note(keys: Mapping[str, Node], key: str) -> str | None:
    if key not in keys:
        return None
    text = keys[key].text(key, prose=True) or ""
    return text.strip() or None


def _read_pattern(node: Node, name: str) -> Pattern:
    node.required_text("match", prose=True)
    text = str(node.value).rstrip("\n")  # a space at either end counts, but a block scalar's last line break does not
    if _HIDDEN_CHARACTER.search(text):
        raise node.error(f"match reads {text!r}, with a hidden character. Retype it on one line, in single quotes.")
    try:
        pattern = Pattern(text, name, "it does not cover that failure")
    except (re.error, OverflowError, RecursionError) as error:
        advice = "Put a backslash before each ( [ * + or ? that is meant as text."
        raise node.error(f"match is not a regular expression: {error}. {advice}") from None
    matches_anything = pattern.found_in("") and pattern.found_in("\0")
    if matches_anything and text != ".*":
        raise node.error(f"match {text!r} is found in every message. Is there a stray '|'? To mean that, delete it.")
    return pattern
