"""Finds what the reporter saw. What was pasted counts first, then the title, then the prose."""

from __future__ import annotations

import re
from collections.abc import Collection

from repromatrix.triage.issue.code import Program
from repromatrix.triage.issue.code.document import Block, Document
from repromatrix.triage.issue.code.doubts import ends_unseen
from repromatrix.triage.issue.code.stance import heads_what_is_expected, is_only_wanted
from repromatrix.triage.issue.symptoms.amounts import Large, PrintsMoreMemory, Slow, SlowerThanItsControl
from repromatrix.triage.issue.symptoms.base import Symptom, Unstated
from repromatrix.triage.issue.symptoms.claims import Claims, claims_in
from repromatrix.triage.issue.symptoms.endings import Crashes, Hangs, says, signals_in
from repromatrix.triage.issue.symptoms.errors import (
    Raises,
    Warns,
    classes_named_in,
    errors_in,
    errors_in_prose,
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
_TIME = (
    r"slow(?:er|ly|ness|downs?|s)?|faster|quicker|performance|latency|crawls"
    r"|(?:times|twice|\dx) as long|takes (?:much |far )?longer"
)
_CRASH = r"crash\w*|core dumped|kernel (?:dies|died)"
_WARNING = r"\w*warn(?:s|ings?)?"
_GROWTH = r"leak\w*|grow\w*|climb\w*|increas\w+|every (?:step|iteration)"
_WRONG = r"wrong|incorrect\w*"
_SILENT = r"silent\w*|no error|without (?:an )?error|(?:does not|doesn't|fails to) (?:raise|throw)"
_ASSERTION = re.compile(r"^\s*assert |assert_(?:all)?close\(|assertEqual\(", re.MULTILINE)


def find_symptom(document: Document, program: Program, reported_versions: Collection[str]) -> Symptom:
    """It may edit the program, to measure what that does not, and add to its doubts."""
    if ending := _crash_or_error(document, program):
        return ending
    claims = claims_in(document, program, reported_versions)
    gives_both_values = bool(claims.actual and claims.expected)  # which outranks any word of the title
    symptom = None if gives_both_values else _named_in(document.title, document, program, claims)
    symptom = symptom or _wrong_output(document, program, claims)
    if symptom is None and (symptom := _named_in(document.prose, document, program, claims)):
        program.doubts.append("its symptom is taken from a word in the prose")
    return symptom or (FailsItsCheck() if _ASSERTION.search(program.code) else Unstated())


def _crash_or_error(document: Document, program: Program) -> Symptom | None:
    comments = "\n".join(re.findall(r"#(.*)", program.code))
    remarks = f"{document.prose}\n{comments}"
    shown = "\n".join(block.text for block in program.pasted if not _is_a_wish(block))
    errors = list(errors_in(shown))
    if signals := signals_in(f"{document.title}\n{shown}") or (not errors and signals_in(remarks)):
        return Crashes(signals)

    is_about_a_value = says(document.title, _WRONG)
    if says(document.title, _SILENT) or (is_about_a_value and "except" in program.code):
        # An error that it shows is then the right behaviour, or its own check.
        errors = [error for error in errors if error.name == "AssertionError"]
    elif not is_about_a_value:
        errors = errors or list(errors_in_prose(remarks)) or list(classes_named_in(document.prose))
    return Raises(errors, program.code, shown) if errors else None


def _is_a_wish(block: Block) -> bool:
    return is_only_wanted(block.intro) or heads_what_is_expected(block.heading)


def _named_in(text: str, document: Document, program: Program, claims: Claims) -> Symptom | None:
    if says(text, _HANG):
        return Hangs(program.code)
    if says(text, _MEMORY):
        return PrintsMoreMemory.of(claims) or _leak_or_peak(document, program)
    if says(text, _TIME):
        return SlowerThanItsControl.of(claims, program.code) or Slow()
    if says(text, _WARNING) and (warnings := list(errors_in(document.text, Warns.PATTERN))):
        return Warns(warnings)
    if says(text, _CRASH):
        return Crashes(set())
    return None


def _leak_or_peak(document: Document, program: Program) -> Symptom:
    if not says(document.prose, _GROWTH):
        return Large()
    is_watched = watch_its_loop(program)
    return Leaks() if is_watched else Large()


def _wrong_output(document: Document, program: Program, claims: Claims) -> Symptom | None:
    if ends_unseen(program.code) and not claims.expected:
        return None
    if _is_about_nan(document.title, program.code, claims):
        return FailsItsCheck() if _ASSERTION.search(program.code) else PrintsNan(was_pasted=bool(claims.pasted))
    if says(document.prose, _TIME) and (timed := SlowerThanItsControl.of(claims, program.code)):
        return timed
    prints = Prints(claims, program.code)
    return prints if prints.has_claims else None


def _is_about_nan(title: str, code: str, claims: Claims) -> bool:
    """Whether any NaN that the program prints would be the fault."""
    if not mentions_nan(title) or "nan" in code.lower() or any(map(mentions_nan, claims.expected)):
        return False
    if claims.pasted:
        return any(map(mentions_nan, claims.pasted))
    return "grad" not in title.lower() or bool(re.search(r"print\(.*grad", code))
