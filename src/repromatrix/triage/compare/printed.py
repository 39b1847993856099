"""Reads a repro's output as lines of words and numbers, without what is no difference between two stacks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from repromatrix.util.text import printable

SLOT = "\0"  # where a line's template had a number

_OUR_NOTE = "[repromatrix: "
_FLOOD_NOTE = re.compile(r"\n\[repromatrix: \d+ bytes of output left out\]\n")
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_VERSION = r"\d+(?:\.\d+){2,}(?:\.?[a-z]+\d+)*(?:\+[\w.]+)?|\d+\.\d+\+[a-z][\w.]*"
NUMBER = re.compile(rf"(?<![\w.])(?:{_VERSION}|[-+]?(?:{_DIGITS}|(?:nan|inf)\b))")

_PYTHON_WARNING = re.compile(r"(?:\[rank\d+\]: ?)?\S.*?:\d+: (\w*Warning: .*)")
_TORCH_LOG_PREFIX = re.compile(r"\[?([IWE])\d{3,4} [\d:.]+ [^\]]*\] ?")
_TIME_UNIT = r"(?:[nuµμm]?s|[mu]?secs?|(?:nano|micro|milli)?seconds?|mins?|minutes?|[A-Za-z]*/s(?:ec)?|s/it|fps)"
_TIME_WORD = r"(?:time|elapsed|took|latency|duration|runtime|seconds|throughput|speedup)"
_TIME_LABEL = rf"(?<![a-z]){_TIME_WORD}(?:[ _][a-z_ ]{{1,20}})?(?: ?\([a-zµ]+\))? ?[:=]? *"  # "Time taken (ms): "
_NO_DIFFERENCE = [
    (r"\b0x[0-9a-fA-F]{6,}\b", "<address>"),
    (r"(?:<scratch>|(?<![\w.])/(?:var/)?tmp|/dev/shm)/[^\s'\",:)\]]*", "<temporary>"),
    (r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.,]*|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?\b", "<time>"),
    (rf"(?<![\w.]){_DIGITS} ?{_TIME_UNIT}\b", "<time>"),
    # A whole number after such a word is more often a count, as in "time 3 of 5".
    (
        rf"(?i)({_TIME_LABEL})(?=\d+[.e]){_DIGITS}",
        r"\1<time>",
    ),
    (r"(?i)(\bpid[ :=]+)\d+", r"\1<pid>"),
    # The stack's own, where the observed stack has no such number.
    (r"\((?:main|default|tags/)[^)]*\) \[[^\]]*\]", "<build of Python>"),
    (r"(?i)(\b(?:cudnn|nccl)(?:[ _.]version)?(?:\(\))?[ :=]+)(?:\d{4,}|\([\d, ]+\))", r"\1<version>"),
    (r" ?\(Triggered internally at [^)]*\)", ""),
    # How a release spells a tensor, an array or a scalar.
    (r", ?grad_fn=<[^>]*>", ", grad_fn"),
    (r", ?device='\w+(?::\d+)?'", ""),
    (r"\bnp\.(?:u?int|float|complex|str_)\d*\(([^()]*)\)", r"\1"),
    (r"\bnp\.(True|False)_", r"\1"),
    (r"(?<=\]), ?shape=\([\d, ]*\)", ""),
    (r" *([][(),]) *", r"\1"),
]
_REPLACEMENTS = [(re.compile(pattern), replacement) for pattern, replacement in _NO_DIFFERENCE]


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
        if warning := _PYTHON_WARNING.match(text):
            follows_a_warning = True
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
