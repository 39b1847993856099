"""What a report says that its program prints, and what it should print."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from repromatrix.triage.issue.code import Program
from repromatrix.triage.issue.code.document import Block, Document
from repromatrix.triage.issue.code.stance import Stance, heads_what_is_expected, stance_of
from repromatrix.util.versions import agree, sort_key

MOST_LINES = 200

_VERSION = r"v?(\d{1,3}\.\d{1,2}\.\d{1,2}|(?<=[a-zA-Z][ =])\d\.\d{1,2}(?![\d.]*\d))(?:\+\w+)?"
_ROW = re.compile(rf"\W{{0,3}}(?:[A-Za-z-]{{1,30}}[ =]{{1,2}})?{_VERSION}(?::| +\||  ) *(\S.*?)[ |]*")
_NAMES_A_VERSION = re.compile(rf"(?:(?i:torch|on|with|in|version)[ =]{{1,2}}|(?=\d+\.\d+\.\d)(?<![\w.])){_VERSION}")
_SHOULD = r"should (?:be|print|return|give)"
_ROLE = rf"(?:(?P<expected>expected|correct|desired|{_SHOULD})|actual|got|observed|prints|outputs?|returns)"
_LABEL = re.compile(
    rf"[#\s]*{_ROLE}(?: (?:output|result|behaviou?r|value))?(?::|$| (?=\S))\s*(?P<rest>.*)", re.IGNORECASE
)
_REMARK = re.compile(r"\s+(?:<[-=]+|←|#)\s*(.*)")
_SHELL_LINE = re.compile(r"\s*(?:\$ |(?:pip3?|conda|python[\d.]*|torchrun|git|cd|export) |Killed$)")
_ABOUT_THE_SYSTEM = re.compile(r"#+ .*(?:version|environment|system|platform)", re.IGNORECASE)
_VALUE = r"`([^`]{1,400})`|(-?\d+(?:\.\d+)?(?:e-?\d+)?|True|False|\[[-\d., \[\]]{1,400}\])(?!\.?\w)"
_EXPECTED_IN_PROSE = re.compile(
    rf"(?:instead of|rather than|{_SHOULD}|expect(?:ed)?(?: (?:result|output|value) is| to (?:be|get|see)|:)?)"
    rf" (?:{_VALUE})",
    re.IGNORECASE,
)
_ACTUAL_IN_PROSE = re.compile(
    rf"(?:\bgot|\bget|returns|prints|gives|outputs|yields|(?:result|output) is|actual:) (?:{_VALUE})", re.IGNORECASE
)
_A_REGRESSION = re.compile(
    r"\b(?:since|after|regress\w+|upgrad\w+|updat\w+|chang\w+|now|no longer|used to|any ?more|new|broke\w*)\b",
    re.IGNORECASE,
)
_CALLED_WRONG = re.compile(r"(.{1,400}?)[ ,(<=-]+(?:wrong|incorrect|bug)\W*", re.IGNORECASE)
_IS_A_VALUE = re.compile(
    r"(?:tensor|array|torch\.Size)\(.*|torch\.(?:b?float|u?int|complex|bool)\d*"
    r"|(?:[-+\d.,e \[\]()]|True|False|nan|inf)+"
)


class _Claim(NamedTuple):
    text: str
    is_expected: bool = False
    version: str | None = None  # that printed it


@dataclass
class Claims:
    pasted: list[str] = field(default_factory=list)  # whole lines that it printed
    actual: list[str] = field(default_factory=list)  # values that it printed, from a sentence or a comment
    expected: list[str] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)  # values in the prose that are not said to be either


def claims_in(document: Document, program: Program, reported_versions: Collection[str]) -> Claims:
    table = Block("\n".join(line for line in document.prose.split("\n") if line.startswith("|")), "", "")
    found = [claim for block in program.pasted for claim in _in_block(block, program.code)]
    found += [claim for claim in _in_block(table, program.code) if claim.version]
    claims = Claims()
    tells_of_a_change = bool(_A_REGRESSION.search(document.prose))
    _sort_by_version(found[:MOST_LINES], reported_versions, claims, older_is_right=tells_of_a_change)
    _add_comments(program.code, claims)
    _add_prose(document.prose.replace("**", ""), claims)
    return claims


def _in_block(block: Block, code: str) -> Iterator[_Claim]:
    if _ABOUT_THE_SYSTEM.match(block.heading) and block.heading.startswith("##"):
        return
    lines = [line for line in block.text.split("\n") if line.strip() and not _SHELL_LINE.match(line)]
    rows = [row for line in lines if (row := _ROW.fullmatch(line))]
    if len({row[1] for row in rows}) > 1:
        yield from (_Claim(_REMARK.sub("", row[2]), version=row[1]) for row in rows)
        return

    stance = stance_of(block.intro)
    is_expected = stance is Stance.RIGHT or (heads_what_is_expected(block.heading) and stance is not Stance.WRONG)
    if stance is Stance.YARDSTICK and not is_expected and "torch" in code:
        return
    version = _only_version_in(block.intro)
    for line in lines:
        label = _LABEL.fullmatch(line)
        if label and line.lstrip("# ")[: label.start("rest")].split()[0].rstrip(":") not in code:  # or it prints that
            is_expected = bool(label["expected"])
            line = label["rest"]
        elif line.startswith("#"):
            version = _only_version_in(line) or version
            continue
        if line:
            yield _Claim(_REMARK.sub("", line), is_expected, version)


def _only_version_in(words: str) -> str | None:
    versions = set(_NAMES_A_VERSION.findall(words))
    return versions.pop() if len(versions) == 1 else None


def _sort_by_version(
    found: Sequence[_Claim], reported_versions: Collection[str], claims: Claims, *, older_is_right: bool
) -> None:
    """After a regression, an older release's output is expected. A newer one's may be wrong in a new way."""
    versions = {claim.version for claim in found if claim.version and not claim.is_expected}
    reported = [version for version in versions if any(agree(version, each) for each in reported_versions)]
    faulty = max(reported or versions, key=sort_key, default=None)
    older = [version for version in versions if faulty and sort_key(version) < sort_key(faulty)]

    def printed_by(version: str | None) -> list[str]:
        return [claim.text for claim in found if claim.version == version and not claim.is_expected]

    if older and not older_is_right:  # nothing says which of them is the wrong one
        return
    claims.pasted = printed_by(faulty)
    claims.expected = [claim.text for claim in found if claim.is_expected]
    for version in sorted(older, key=sort_key):
        if not claims.expected and printed_by(version) != printed_by(faulty):
            claims.expected = printed_by(version)


def _add_comments(code: str, claims: Claims) -> None:
    """Such as `print(total)  # 3, should be 4`."""
    for comment in re.findall(r"^.*print\(.*\)\s*\n?\s*# *(.*)$", code, re.MULTILINE):
        actual, *wanted = re.split(
            r"[,;( -]*\b(?:but )?(?:expected|should be|instead of):? *", comment, maxsplit=1, flags=re.IGNORECASE
        )
        expected, *got = re.split(r"[,; ]*\b(?:but )?(?:got|actual):? *", wanted[0], maxsplit=1) if wanted else [""]
        actual = got[0] if got else re.sub(r"(?i)^(?:prints|outputs?|got|actual|returns|gives|[-=]>):? *", "", actual)
        if expected.count(")") > expected.count("("):
            expected = expected.removesuffix(")")
        if called_wrong := _CALLED_WRONG.fullmatch(comment):
            claims.actual += filter(_IS_A_VALUE.fullmatch, [called_wrong[1]])
        # A bare value in a comment may be either.
        if _IS_A_VALUE.fullmatch(expected.strip()):
            claims.expected.append(expected.strip())
            claims.actual += filter(_IS_A_VALUE.fullmatch, [actual.strip()])


def _add_prose(prose: str, claims: Claims) -> None:
    def is_the_subjects(match: re.Match[str]) -> bool:
        words_before = prose[max(0, match.start() - 200) : match.start()].rpartition("\n")[2]
        return stance_of(words_before) not in (Stance.RIGHT, Stance.YARDSTICK)

    def values(pattern: re.Pattern[str]) -> list[str]:
        matches = [
            match for match in pattern.finditer(prose) if pattern is _EXPECTED_IN_PROSE or is_the_subjects(match)
        ]
        return [value for match in matches if _IS_A_VALUE.fullmatch(value := match[1] or match[2])]

    expected = values(_EXPECTED_IN_PROSE)
    actual = [value for value in values(_ACTUAL_IN_PROSE) if value not in expected]
    if not claims.expected and len(set(expected)) == 1:
        claims.expected = expected[:1]
    if not claims.pasted and not claims.actual and len(set(actual)) == 1:
        claims.actual = actual[:1]
    spans = re.findall(r"`([^`]{1,400})`", prose)[:MOST_LINES]
    claims.mentioned = [span for span in spans if _IS_A_VALUE.fullmatch(span) and span not in actual]
