"""Exceptions and warnings: a class, and the telling part of a message."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repromatrix.results.signature import steady_parts
from repromatrix.triage.issue.code.stance import is_only_wanted
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Symptom, Verdict, agreed

TELLING_CHARACTERS = 160
SHORTEST_TELLING = 12  # a shorter part of a message must be all of it
ALIKE = 0.7  # above this, a message may be the same one reworded
MOST_ERRORS = 20
MOST_LINES_OF_A_MESSAGE = 12
TELLING_CHARACTERS_OF_A_CAUSE = 40

_ENDING = "Error|Exception|Unsupported|Failed|Failure|Exceeded|StopIteration"
_CLASS = rf"(?<![\w.])((?:\w{{1,40}}\.){{0,6}}\w{{0,60}}(?:{_ENDING})|(?:[a-z_]\w{{0,40}}\.){{2,6}}[A-Z]\w{{2,60}})"
_ERROR = re.compile(rf"(?<!except ){_CLASS}(?:: +(\S.*)|:?$)")
_NAMED_IN_PROSE = re.compile(rf"(?i:raises|throws|fails with|get|got) (?:an? )?`?{_CLASS}")
_WARNING = re.compile(r"(?<![\w.])(\w{0,40}Warning): +(\S.*)")
_CUT_WORD = re.compile(r"\b\w+(?:\.\.\.|…)")
_END_OF_SENTENCE = re.compile(r"(?<=[a-z)'\"]{2})[.!] |\.\.\.|…| \(Triggered internally")
# So many faults raise these that the class alone says nothing.
_VAGUE = re.compile(
    r"(?:Runtime|Type|Value|Attribute|Name|Import|ModuleNotFound|FileNotFound|OS|Syntax)?(?:Error|Exception)"
)
_WRAPPERS = ("ChildFailedError", "ProcessRaisedException", "BackendCompilerFailed", "CalledProcessError")
_GPU_WORDS = re.compile(
    r"cuda|cublas|cudnn|nccl|\bhip|rocm|miopen|triton|\bgpu|device-side|\bmps\b|\bxpu", re.IGNORECASE
)


@dataclass(frozen=True)
class Error:
    name: str  # without its module
    message: str
    cause: str = ""  # a later line, where the first is only a heading

    def __str__(self) -> str:
        return f"{self.name}: {self.message}" if self.message else self.name

    @property
    def telling(self) -> str:
        """Its first sentence, without a last word that was cut in two."""
        whole_words = _CUT_WORD.sub("...", self.message)
        sentence = _steady(_END_OF_SENTENCE.split(whole_words, maxsplit=1)[0])
        return sentence if len(sentence) <= TELLING_CHARACTERS else sentence[:TELLING_CHARACTERS].rpartition(" ")[0]

    def says_what(self, other: Error) -> bool:
        """Whether the two messages are one, though either may be cut short or have more at its end."""
        short, long = sorted((self.telling, other.telling), key=len)
        if len(short) < SHORTEST_TELLING:
            return bool(short) and short == long and self.message.split()[:1] == other.message.split()[:1]
        return bool(_as_whole_words(short).match(long) or _as_whole_words(self.telling).search(_steady(other.message)))


def _as_whole_words(text: str) -> re.Pattern[str]:
    """So that a missing onnx is not a missing onnxscript."""
    return re.compile(rf"{re.escape(text)}(?!\w)")


def _steady(message: str) -> str:
    words = "#".join(steady_parts(message)).replace('"', "'").replace("`", "'").split()
    return " ".join(words).rstrip(".:' ")


def errors_in(text: str, pattern: re.Pattern[str] = _ERROR) -> Iterator[Error]:
    lines = text.split("\n")
    for place, line in enumerate(lines, start=1):
        start = 0
        while match := pattern.search(line, start):  # one error's message may quote another
            is_in_code_span = line[: match.start()].count("`") % 2
            message = (match[2] or "").partition("`")[0] if is_in_code_span else match[2] or ""
            if message or not line[: match.start()].strip():
                yield Error(
                    match[1].rpartition(".")[2],
                    message.strip(),
                    _cause_in(message, lines[place : place + MOST_LINES_OF_A_MESSAGE]),
                )
            start = match.end(1)


def _cause_in(message: str, following: Sequence[str]) -> str:
    if message.rstrip().endswith(":"):
        return next((line.strip() for line in following if line.strip()), "")
    return next((line.strip() for line in following if re.match(r"\s+\w+ error: ", line)), "")


def errors_in_prose(prose: str) -> Iterator[Error]:
    for line in prose.split("\n"):
        match = _ERROR.search(line)
        if match and not is_only_wanted(line[: match.start()]):
            yield from errors_in(line)


def classes_named_in(prose: str) -> Iterator[Error]:
    for line in prose.split("\n"):
        if (match := _NAMED_IN_PROSE.search(line)) and not is_only_wanted(line[: match.start()]):
            yield Error(match[1].rpartition(".")[2], "")


class Raises(Symptom):
    kind = "exception"
    description = "an exception"

    def __init__(self, errors: Sequence[Error], code: str, pasted: str = "") -> None:
        specific = [error for error in errors if error.name not in _WRAPPERS] or errors
        with_words = [error for error in specific if error.message] or specific
        self.errors = list(dict.fromkeys(with_words))[-MOST_ERRORS:]
        self.quote = str(self.errors[-1])
        self._code = code
        lines = [line.strip() for line in pasted.split("\n")]
        # A program that catches an error may be about what it prints next.
        self._also_printed = [
            line for line in lines if "except" in code and line and f'print("{line}")' in code.replace("'", '"')
        ]

    @property
    def is_of_a_gpu(self) -> bool:
        return any(_GPU_WORDS.search(str(error)) for error in self.errors)

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        messages = "\n".join(result.message for result in seen.results)
        raised = list(errors_in(f"{messages}\n{seen.log}"))
        if seen.failed_a_precondition:
            return None
        if raised and not all(line in seen.log for line in self._also_printed):
            return Finding(Verdict.UNCLEAR, "it prints other lines than were pasted")
        for reported in self.errors:
            for error in raised:
                if error.name == reported.name and self._is_it(reported, error, seen):
                    return Finding(Verdict.REPRODUCES, quote=str(error))
        for reported in self.errors:
            for error in errors_in(messages):
                if reported.says_what(error) or (error.name == reported.name and _may_be_reworded(reported, error)):
                    return Finding(Verdict.UNCLEAR, "it fails with a similar error, which may be another", str(error))
        return None

    def _is_it(self, reported: Error, error: Error, seen: Seen) -> bool:
        if not reported.message:
            is_bare_assert = error.message.startswith("assert ") or not error.message
            return is_bare_assert if reported.name == "AssertionError" else not _VAGUE.fullmatch(reported.name)
        is_only_its_own_text = not seen.trouble and reported.telling in _steady(self._code)
        cause = _steady(reported.cause)[:TELLING_CHARACTERS_OF_A_CAUSE]
        has_the_cause = any(cause in _steady(line) for line in seen.log.split("\n"))
        return reported.says_what(error) and has_the_cause and not is_only_its_own_text

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        for reported in self.errors:
            for line in seen.log.split("\n"):  # the program may catch it, and print only its message
                if len(reported.telling) >= SHORTEST_TELLING and reported.telling in _steady(line):
                    is_its_own_text = reported.telling in _steady(self._code)
                    return Finding(Verdict.UNCLEAR if is_its_own_text else Verdict.REPRODUCES, quote=line)
        if "Traceback (most recent call last)" in seen.log:
            other = list(errors_in(seen.log))
            return Finding(Verdict.CANNOT_RUN, "a part of it fails in another way", str(other[-1]) if other else "")
        if re.search(r"^\s*except\b(?! \(?(?:Import|ModuleNotFound)Error)", self._code, re.MULTILINE):
            shows_elsewhere = any(self._shows_when_caught(other) for other in everywhere)
            if not shows_elsewhere or re.search(r"error|exception|fail", seen.log, re.IGNORECASE):
                return Finding(Verdict.UNCLEAR, "it catches its own exceptions; run it without the `try`")
        return Finding(Verdict.DOES_NOT_REPRODUCE, "it runs to its end")

    def _shows_when_caught(self, seen: Seen) -> bool:
        return any(
            error.telling and error.telling in _steady(line) for error in self.errors for line in seen.log.split("\n")
        )


def _may_be_reworded(reported: Error, error: Error) -> bool:
    return not reported.message or difflib.SequenceMatcher(None, reported.telling, error.telling).ratio() > ALIKE


class Warns(Symptom):
    kind = "warning"
    description = "a warning"
    PATTERN = _WARNING

    def __init__(self, warnings: Sequence[Error]) -> None:
        self._warnings = warnings[:MOST_ERRORS]
        self.quote = str(warnings[0])

    def shown_by_trouble(self, seen: Seen) -> Finding | None:
        finding = self._judge(seen.log)
        return finding if finding.verdict is Verdict.REPRODUCES else None

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        return agreed([self._judge(output) for output in seen.outputs])

    def _judge(self, output: str) -> Finding:
        pairs = [(reported, warning) for warning in errors_in(output, _WARNING) for reported in self._warnings]
        for reported, warning in pairs:
            if reported.says_what(warning):
                return Finding(Verdict.REPRODUCES, quote=str(warning))
        for reported, warning in pairs:
            if _may_be_reworded(reported, warning):
                return Finding(Verdict.UNCLEAR, "it gives a similar warning", str(warning))
        return Finding(Verdict.DOES_NOT_REPRODUCE, "it runs to its end without that warning")
