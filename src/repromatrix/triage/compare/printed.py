"""Reads a repro's output as lines of words and numbers, without what is no difference between two stacks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from repromatrix.util.text import printable

SLOT = "\0"  # where a line's template had a number

_OUR_NOTE = "[repromatrix: "
_FLOOD_NOTE = re.compile(r"\n\[repromatrix: \d+ bytes of output left out\]\n")
_DIGITS = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_VERSION = r"\d+(?:\.\d+){2,}(?:\.?[a-z]+\d+)*(?:\+[\w.]+)?|\d+\.\d+\+[a-z][\w.]*"
NUMBER = re.compile(rf"(?<![\w.])(?:{_VERSION}|[-+]?(?:{_DIGITS}|(?:nan|inf)\b))")

_PYTHON_WARNING = re.compile(r"(?:\[rank\d+\]: ?)?(?<!\S)\S{1,400}:\d+: (\w*Warning: .*)")
_TORCH_LOG_PREFIX = re.compile(r"\[?([IWE])\d{3,4} [\d:.]+ [^\]]*\] ?")
_TIME_UNIT = r"(?:[nuµμm]?s|[mu]?secs?|(?:nano|micro|milli)?seconds?|mins?|minutes?|[A-Za-z]*/s(?:ec)?|s/it|fps)"
_TIME_WORD = r"(?:time|elapsed|took|latency|duration|runtime|seconds|throughput|speedup)"
_TIME_LABEL = rf"(?<![a-z]){_TIME_WORD}(?:[ _](?:taken|spent|used|{_TIME_UNIT}|(?:per|for|of)[ _]\w+))?"  # "Time taken"

# Each is a pattern and its replacement. They are applied in this order, to a line with single spaces.
_OF_THE_PROCESS = [
    (r"(?<=at )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,12}\b", "<address>"),  # 8 or 16 digits are rather a float's bits
    (r"(?:<scratch>|(?<![\w.])/(?:var/)?tmp|/dev/shm)/[^\s'\",:)\]]*", "<temporary>"),
    (r"(?i)(\bpid[ :=]+)\d+", r"\1<pid>"),
]
_TIMINGS = [
    (r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.,]*|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?\b", "<time>"),
    (rf"(?<![\w.]){_DIGITS} ?(?:{_TIME_UNIT}\b(?! ?[=:])|\({_TIME_UNIT}\))", "<time>"),  # not the 1.5 of "1.5 min=0"
    (rf"(\({_TIME_UNIT}\) ?[:=] ?)(?:\[[\d.e, -]*\]|{_DIGITS})", r"\1<time>"),
    # With no colon, a whole number is more often a count, as in "time 3 of 5".
    (rf"(?i)({_TIME_LABEL}(?: ?[:=] ?| (?=\d+[.e]))){_DIGITS}", r"\1<time>"),
]
_OF_THE_STACK = [  # that the observed stack does not hold
    (r"\((?:main|default|tags/)[^)]*\) \[[^\]]*\]", "<build of Python>"),
    (r"(?i)(\b(?:cudnn|nccl)(?:[ _.]version)?(?:\(\))?[ :=]+)(?:\d{4,}|\([\d, ]+\))", r"\1<version>"),
    (r"(?i)(\b(?:git|commit)[a-z_ :=]{1,12})[0-9a-f]{40}\b", r"\1<version>"),
    (r"\bv(?=\d+\.\d+\.\d)", ""),
    (r" ?\(Triggered internally at [^)]*\)", ""),
]
_SPELLINGS_OF_A_TENSOR = [
    (r", ?grad_fn=<[^>]*>", ", grad_fn"),
    (r", ?device='\w+(?::\d+)?'", ""),
    (r"\bnp\.(?:u?int|float|complex|str_)\d*\(([^()]*)\)", r"\1"),
    (r"\bnp\.(True|False)_", r"\1"),
    (r" ?([][(),]) ?", r"\1"),
]
_REPLACEMENTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [*_OF_THE_PROCESS, *_TIMINGS, *_OF_THE_STACK, *_SPELLINGS_OF_A_TENSOR]
]


@dataclass(frozen=True)
class Line:
    text: str  # as it was printed
    template: str
    numbers: tuple[str, ...]
    is_warning: bool = False


@dataclass(frozen=True)
class Printed:
    lines: list[Line]
    is_cut: bool  # these are only the start of a flood


def read_output(output: str, stack: Mapping[str, str]) -> Printed:
    """Each distinct warning comes once, after the other lines: the two streams are buffered apart."""
    head, *rest = _FLOOD_NOTE.split(output, maxsplit=1)
    if rest:
        head = head.rpartition("\n")[0]
    lines = []
    warnings = {}
    for text, is_warning in _statements(printable(head.replace("\r", "\n"))):
        line = _line(text, stack, is_warning=is_warning)
        if is_warning:
            warnings[line.template, line.numbers] = line
        else:
            lines.append(line)
    return Printed([*lines, *(warnings[key] for key in sorted(warnings))], is_cut=bool(rest))


def _statements(output: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is a warning. A tensor's wrapped lines are joined."""
    wrapped: list[str] = []
    open_brackets = 0
    follows_a_warning = False
    for text in output.split("\n"):
        is_quoted_source = follows_a_warning and text.startswith("  ")
        follows_a_warning = False
        if not text.strip() or text.startswith(_OUR_NOTE) or is_quoted_source:
            continue
        if wrapped and not (open_brackets > 0 and text[0].isspace()):
            yield " ".join(wrapped), False
            wrapped = []
            open_brackets = 0
        if "Warning: " in text and (warning := _PYTHON_WARNING.search(text)):
            follows_a_warning = True
            if unfinished_line := text[: warning.start()].strip():
                yield unfinished_line, False
            yield warning[1], True
        elif prefix := _TORCH_LOG_PREFIX.match(text):
            yield text[prefix.end() :], True
        else:
            wrapped.append(text.strip())
            open_brackets += sum(map(text.count, "[(")) - sum(map(text.count, "])"))
    if wrapped:
        yield " ".join(wrapped), False


def _line(text: str, stack: Mapping[str, str], *, is_warning: bool) -> Line:
    words = " ".join(text.split())
    if gpu := stack.get("gpu"):
        words = words.replace(gpu, "<gpu>")
    for pattern, replacement in _REPLACEMENTS:
        words = pattern.sub(replacement, words)
    return Line(text, NUMBER.sub(SLOT, words), tuple(NUMBER.findall(words)), is_warning)
