"""The comment that ends a triage. Every word of the report's, or of its program's, is inside a code span."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from repromatrix.matrix.axes.system import system_in_words
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Verdict
from repromatrix.triage.issue.verdict.investigation import JUDGED, Change, Investigation
from repromatrix.util.text import listed, plain
from repromatrix.util.versions import agree, minor_of, sort_key

QUOTE_WIDTH = 200
_WORDS = {
    Verdict.REPRODUCES: "**reproduces**",
    Verdict.DOES_NOT_REPRODUCE: "does not reproduce",
    Verdict.CANNOT_RUN: "cannot run",
    Verdict.UNCLEAR: "unclear",
}


def in_order(investigation: Investigation) -> list[Seen]:
    """By torch's release. For each, the cell with the reporter's packages was tried first, and stays first."""
    return sorted(investigation.seen.values(), key=lambda seen: sort_key(seen.cell.declared.get("torch", "0")))


def comment_for(investigation: Investigation) -> str:
    case = investigation.case
    if case.program.obstacle:
        return (
            f"**Nothing could be run:** {case.program.obstacle}.\n\n"
            "Please add a short script that shows the problem, what it prints, what it should print, and the output of "
            "`python -m torch.utils.collect_env`.\n"
        )
    findings = [(seen, investigation.finding_on(seen)) for seen in in_order(investigation)]
    names = _Names(investigation)
    symptom = case.symptom
    blocks = [
        " ".join(_summary(investigation, findings, names)),
        f"The reported symptom: {symptom.description}" + (f", {_code(symptom.quote)}." if symptom.quote else "."),
        "\n".join(_line(names.of(seen), finding) for seen, finding in findings),
        _section("Edits to the code", [f"{edit[0].upper()}{edit[1:]}." for edit in case.program.edits] or ["None."]),
        _section("Not tried", list(_not_tried(investigation))),
    ]
    return "\n\n".join(blocks) + "\n"


class _Names:
    """Names a stack by what was observed in it: torch, and the packages that were asked for."""

    def __init__(self, investigation: Investigation) -> None:
        self._packages = investigation.install

    def of(self, seen: Seen) -> str:
        observed, declared = seen.cell.observed, seen.cell.declared
        torch = (observed.get("torch") or declared.get("torch") or "").partition("+")[0]
        words = [f"torch {torch}"] if torch else []
        for name in self._packages:
            if version := (observed.get("packages") or {}).get(name) or declared.get(f"packages.{name}"):
                words.append(_code(f"{name} {version}"))
        return " with ".join(filter(None, [*words[:1], ", ".join(words[1:])])) or "plain Python"


def _summary(investigation: Investigation, findings: Sequence[tuple[Seen, Finding]], names: _Names) -> Iterator[str]:
    bad = [seen for seen, finding in findings if finding.verdict is Verdict.REPRODUCES]
    good = [seen for seen, finding in findings if finding.verdict is Verdict.DOES_NOT_REPRODUCE]
    if not bad:
        if good:
            where = "on any stack that was tried" if len(good) == len(findings) else "where it could be judged"
            yield f"**Not reproduced** {where}. That does not show that it is fixed."
        else:
            yield "**No verdict.** Each line below says why."
        return

    yield f"**Reproduces** on {listed([names.of(seen) for seen in bad], limit=4)}."
    for change in investigation.changes:
        yield _about(change)
    if not any(change.reproduces_after for change in investigation.changes):
        yield "When it began is not known."
    for axis, newest in investigation.newest.items():
        if any(agree(_version_on(seen, axis), newest) for seen in bad):
            yield f"It is not fixed in {_setting(axis, newest)}, the newest release."
    if good:
        newest_good = max(good, key=lambda seen: [sort_key(value) for value in seen.cell.declared.values()])
        yield f"Workaround: {names.of(newest_good)}."


def _about(change: Change) -> str:
    versions = [*change.unjudged, change.after]
    where = _setting(change.axis, change.after)
    if change.unjudged:
        where = f"one of {len(versions)} releases, from {_setting(change.axis, versions[0])} to {change.after}"
    return f"It began in {where}." if change.reproduces_after else f"It went away in {where}."


def _version_on(seen: Seen, axis: str) -> str:
    observed = seen.cell.observed
    if axis == "torch":
        return (observed.get("torch") or "").partition("+")[0]
    return (observed.get("packages") or {}).get(axis.removeprefix("packages."), "")


def _setting(axis: str, version: str) -> str:
    return f"torch {version}" if axis == "torch" else _code(f"{axis.removeprefix('packages.')} {version}")


def _line(stack: str, finding: Finding) -> str:
    evidence = ": ".join(filter(None, [finding.reason, finding.quote and _code(finding.quote)]))
    return f"- {stack}: {_WORDS[finding.verdict]}" + (f" ({evidence})" if evidence else "")


def _not_tried(investigation: Investigation) -> Iterator[str]:
    case = investigation.case
    every_seen = list(investigation.seen.values())
    if case.on_gpu:
        gpus = {seen.cell.observed.get("gpu") for seen in every_seen} - {None}
        yield f"Any GPU but {listed(sorted(_code(str(gpu)) for gpu in gpus)) or 'none'}, or several at once."
    else:
        yield "A GPU. Everything ran on the CPU, which says nothing of the GPU."
    reported = case.stack.torch
    judged = [_version_on(seen, "torch") for seen in every_seen if investigation.finding_on(seen).verdict in JUDGED]
    if reported and not any(agree(version, reported.partition("+")[0]) for version in judged if version):
        yield f"There is no verdict for the reporter's own torch, {_code(reported)}."
    pythons = {minor_of(python) for seen in every_seen if (python := seen.cell.observed.get("python"))}
    if pythons:
        system = max(system_in_words(seen.cell.observed) for seen in every_seen)
        yield f"Any release that is not listed, any system but {system}, and any Python but {listed(sorted(pythons))}."


def _section(title: str, items: Sequence[str]) -> str:
    return "\n".join([f"{title}:", *(f"- {item}" for item in items)])


def _code(text: str) -> str:
    """Within a code span, no mention, link or markup takes effect."""
    return f"`{re.sub('`+', chr(39), plain(text, QUOTE_WIDTH)).strip() or ' '}`"
