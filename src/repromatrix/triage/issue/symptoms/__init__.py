"""Finds what the reporter saw. What was pasted counts first, then the title, then the prose."""

from __future__ import annotations

import re
from collections.abc import Collection

from repromatrix.triage.issue.code import Program
from repromatrix.triage.issue.code.document import Document
from repromatrix.triage.issue.symptoms.amounts import Large, PrintsMoreMemory, Slow, SlowerThanItsControl
from repromatrix.triage.issue.symptoms.base import Symptom, Unstated
from repromatrix.triage.issue.symptoms.claims import Claims, claims_in
from repromatrix.triage.issue.symptoms.endings import Crashes, Hangs, signals_in
from repromatrix.triage.issue.symptoms.errors import (
    Raises,
    Warns,
    classes_named_in,
    errors_in,
    errors_in_prose,
    is_only_wanted,
)
from repromatrix.triage.issue.symptoms.leaks import Leaks, watch_its_loop
from repromatrix.triage.issue.symptoms.values import FailsItsCheck, Prints, PrintsNan, mentions_nan

_HANG = (
    r"hangs?|hanging|deadlock\w*|blocks? forever|never (?:finishes|returns|ends|exits|completes)"
    r"|freezes(?! (?:the |all )?(?:param|weight|layer))"
)
_MEMORY = (
    r"(?<!shared )(?<!pinned )(?<!illegal )memory(?! (?:format|layout|access|address|location))|leaks?|RAM|OOM|RSS"
)
_TIME = r"slow\w*|faster|quicker|performance|latency|crawls|(?:times|twice|\dx) as long|takes (?:much |far )?longer"
_CRASH = r"crash\w*|core dumped|kernel (?:dies|died)"
_WARNING = r"\w*warn(?:s|ings?)?"
_GROWTH = r"leak\w*|grow\w*|climb\w*|increas\w+|every (?:step|iteration)"
_SILENT = r"wrong|incorrect\w*|silent\w*|no error|without (?:an )?error|(?:does not|doesn't|fails to) (?:raise|throw)"
_NEGATION = re.compile(r"(?:\bno|\bnot|n't|without|nor)(?: \w+){0,2} $", re.IGNORECASE)
_ASSERTION = re.compile(r"^\s*assert |assert_(?:all)?close\(|assertEqual\(", re.MULTILINE)


def find_symptom(document: Document, program: Program, reported_versions: Collection[str]) -> Symptom:
    """It may edit the program, to measure what that does not."""
    comments = "\n".join(re.findall(r"#(.*)", program.code))
    remarks = f"{document.prose}\n{comments}"
    shown = "\n".join(block.text for block in program.pasted if not is_only_wanted(block.intro))
    claims = claims_in(document, program, reported_versions)

    errors = list(errors_in(shown))
    if signals := signals_in(f"{document.title}\n{shown}") or (not errors and signals_in(remarks)):
        return Crashes(signals)
    if _says(document.title, _SILENT):  # an error that it mentions is then the right behaviour, or its own check
        errors = [error for error in errors if error.name == "AssertionError"]
    else:
        errors = errors or list(errors_in_prose(remarks)) or list(classes_named_in(document.prose))
    if errors:
        return Raises(errors, program.code)
    return (
        _named_in(document.title, document, program, claims)
        or _wrong_output(document, program, claims)
        or _named_in(document.prose, document, program, claims)
        or (FailsItsCheck() if _ASSERTION.search(program.code) else Unstated())
    )


def _says(text: str, words: str) -> bool:
    matches = re.finditer(rf"\b(?:{words})\b", text, re.IGNORECASE)
    return any(not _NEGATION.search(text[max(0, match.start() - 60) : match.start()]) for match in matches)


def _named_in(text: str, document: Document, program: Program, claims: Claims) -> Symptom | None:
    if _says(text, _HANG):
        return Hangs(program.code)
    if _says(text, _MEMORY):
        if printed := PrintsMoreMemory.of(claims):
            return printed
        return Leaks() if _says(document.prose, _GROWTH) and watch_its_loop(program) else Large()
    if _says(text, _TIME):
        return SlowerThanItsControl.of(claims, program.code) or Slow()
    if _says(text, _WARNING) and (warnings := list(errors_in(document.text, Warns.PATTERN))):
        return Warns(warnings)
    if _says(text, _CRASH):
        return Crashes(set())
    return None


def _wrong_output(document: Document, program: Program, claims: Claims) -> Symptom | None:
    makes_its_own_nan = re.search("nan", program.code.replace("isnan", ""), re.IGNORECASE) or "isnan" in program.code
    is_about_nan = mentions_nan(document.title) and not any(map(mentions_nan, claims.expected))
    if is_about_nan and not makes_its_own_nan and (not claims.pasted or any(map(mentions_nan, claims.pasted))):
        return FailsItsCheck() if _ASSERTION.search(program.code) else PrintsNan()
    if _says(document.prose, _TIME) and (timed := SlowerThanItsControl.of(claims, program.code)):
        return timed
    prints = Prints(claims, program.code)
    if prints.has_claims:
        return prints
    if warnings := [each for block in program.pasted for each in errors_in(block.text, Warns.PATTERN)]:
        return Warns(warnings)
    return None
