"""known-issues.yaml: the failures that are expected, and where."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.conditions.parse import Condition
from repromatrix.matrix.file import yaml_file
from repromatrix.matrix.file.blocks import read_condition
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.values import check_text
from repromatrix.results.records import XFAIL, Result

_KEYS = ("id", "repro", "match", "where", "link", "workaround")
_SAYS_LITTLE = re.compile(r"SIG\w+|exit status \d+.*|no result after .*")  # unrelated repros end in these ways too


@dataclass(frozen=True)
class KnownIssue:
    id: str
    repros: tuple[str, ...]
    match: re.Pattern[str] | None
    where: Condition
    link: str | None
    workaround: str | None

    def covers(self, repro: str) -> bool:
        return any(_covers(glob, repro) for glob in self.repros)

    def applies(self, repro: str, fields: Mapping[str, str]) -> bool:
        return self.covers(repro) and self.where.holds(fields)

    def describes(self, message: str) -> bool:
        return self.match is None or self.match.search(message) is not None


@dataclass(frozen=True)
class KnownIssues:
    entries: tuple[KnownIssue, ...] = ()

    def judge(self, result: Result, fields: Mapping[str, str], *, generic_message: bool = False) -> Result:
        """Marks a result on the observed stack `fields`. Marks from an earlier judgement do not survive."""
        known = looks_like = not_reproduced = None
        applying = (entry for entry in self.entries if entry.applies(result.repro, fields))
        if result.failed:
            known = next((entry.id for entry in applying if entry.describes(result.message)), None)
            known = known or (XFAIL if result.known == XFAIL else None)
            looks_like = None if known else self._lookalike(result, generic_message)
        elif result.outcome == "pass":
            not_reproduced = next((entry.id for entry in applying), None)
        return replace(result, known=known, looks_like=looks_like, not_reproduced=not_reproduced)

    def _lookalike(self, result: Result, generic_message: bool) -> str | None:
        alike = [entry for entry in self.entries if entry.match and entry.describes(result.message)]
        if generic_message or _SAYS_LITTLE.fullmatch(result.message):
            alike = [entry for entry in alike if entry.covers(result.repro)]
        return min(alike, key=lambda entry: not entry.covers(result.repro)).id if alike else None

    def notes(self) -> dict[str, dict[str, str | None]]:
        return {entry.id: {"link": entry.link, "workaround": entry.workaround} for entry in self.entries}


@lru_cache(maxsize=65536)
def _covers(glob: str, repro: str) -> bool:
    """A folder covers its files, a file or a class its tests, and a test its cases."""
    file, colons, _ = repro.partition("::")
    test = file + repro[len(file) :].partition("[")[0]
    enclosing = {repro, test, *(test[: found.start()] for found in re.finditer("::|/", test))}
    glob_file, glob_colons, glob_test = glob.partition("::")
    spellings = {_literal_brackets(glob)}  # they are how pytest writes a case
    if glob_file.endswith(".py") and (colons or not glob_colons):  # in a file's name they may be a set: test_[ab].py
        spellings.add(glob_file + glob_colons + _literal_brackets(glob_test))
    return any(fnmatchcase(name, spelling) for name in enclosing for spelling in spellings)


def _literal_brackets(glob: str) -> str:
    return glob if "[[]" in glob else glob.replace("[", "[[]")


def load_known_issues(path: Path) -> KnownIssues:
    if not os.path.lexists(path):
        if os.path.lexists(misnamed := _misnamed(path)):
            raise InputError(f"Known issues are read from {path.name}. Rename this file.", file=misnamed)
        return KnownIssues()
    entries: dict[str, KnownIssue] = {}
    with yaml_file.reading(path) as document:
        for node in _listed(document):
            entry = _entry(node)
            if entries.setdefault(entry.id, entry) is not entry:
                raise node.error(f"The id {entry.id!r} is repeated. Give each entry its own; 'repro' may be a list.")
    return KnownIssues(tuple(entries.values()))


def _misnamed(path: Path) -> Path:
    stems = (path.stem, path.stem.replace("-", "_"))
    others = [path.with_name(stem + suffix) for stem in stems for suffix in (".yaml", ".yml")]
    return next(filter(os.path.lexists, others), path)


def _listed(document: Node) -> list[Node]:
    """The entries may stand under one heading."""
    if isinstance(document.value, dict) and len(document.value) == 1:
        ((key, (_, inner)),) = document.value.items()
        if names.fold(key) in ("known_issues", "issues"):
            return inner.items()
    return document.items()


def _entry(node: Node) -> KnownIssue:
    keys = node.record("A known issue", _KEYS)
    for key, example in (("id", "id: sdpa-nan"), ("repro", "repro: repro/sdpa.py")):
        if key not in keys or not keys[key].items():
            raise node.error(f"This known issue has no {key!r}. Add one, such as '{example}'.")
    if _line(keys["id"], "id") == XFAIL:
        raise keys["id"].error(f"The id {XFAIL!r} is kept for tests marked xfail. Choose another.")
    notes = {key: (keys[key].text(key, prose=True) or "").strip() for key in ("link", "workaround") if key in keys}
    return KnownIssue(
        id=_line(keys["id"], "id"),
        repros=tuple(_line(item, "repro").removeprefix("./").rstrip("/") for item in keys["repro"].items()),
        match=_pattern(keys["match"]) if "match" in keys else None,
        where=read_condition(keys["where"], any_field=True) if "where" in keys else Condition(),
        link=notes.get("link") or None,
        workaround=notes.get("workaround") or None,
    )


def _line(node: Node, key: str) -> str:
    with node:
        check_text(text := node.required_text(key))
    return text


def _pattern(node: Node) -> re.Pattern[str]:
    node.required_text("match", prose=True)
    text = str(node.value).rstrip("\n")  # a space at either end counts, but a block scalar's last line break does not
    if re.search(r"[\x00-\x08\x0a-\x1f\xa0]", text):
        raise node.error(f"match reads {text!r}, with a hidden character. Retype it on one line, in single quotes.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # about what "[[" may mean one day
            pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        advice = "Put a backslash before each ( [ * + or ? that is meant as text."
        raise node.error(f"match is not a regular expression: {error}. {advice}") from None
    if text != ".*" and pattern.search("") and pattern.search("\0"):
        raise node.error(f"match {text!r} is found in every message. Is there a stray '|'? To mean that, delete it.")
    return pattern
