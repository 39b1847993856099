"""What each line of a report says. Nothing here decides which line to believe."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repromatrix.triage.issue.facts import Fact, Field, Rank
from repromatrix.triage.issue.gpu_facts import gpu_facts_in
from repromatrix.triage.issue.patterns import CUDA_VERSION, PATTERNS, TORCH_VERSION

_ANSWER_LINES = 4  # how far below a question its answer may be
_ANY_CASE = re.IGNORECASE | re.ASCII

# Most lines of a long log hold none of these, and one search is much quicker than all the patterns.
_KEYWORD = re.compile(
    r"torch|python|cuda|rocm|hip|driver|kmd|gpu|\+c[up]|os\b|platform|collecting|ers version|\|", _ANY_CASE
)
# "PyTorch version" or "GPU model:", alone on its line
_HEADING = re.compile(
    r"(?:(?:py)?torch|python|cuda|rocm|(?:nvidia )?driver)(?: version)? ?:?|GPU(?: models?| type)? ?:?", _ANY_CASE
)
# "Driver Version: 550.54.15 CUDA Version"
_SMI_CUDA = re.compile(r"(?:driver|kmd) version ?: ?[\d.]+ cuda (?:umd )?version", _ANY_CASE)
# "Version: 2.5.1", "Out[3]: '2.5.1'" or just "2.5.1"
_ANSWER = r"(?:Version: |Out\[\d+\]: )?['\"]?({version})['\"]?"
_TORCH_ANSWER = re.compile(_ANSWER.format(version=TORCH_VERSION))
_CUDA_ANSWER = re.compile(_ANSWER.format(version=CUDA_VERSION))


def facts_in(lines: Sequence[str]) -> Iterator[Fact]:
    for index, line in enumerate(lines):
        if _KEYWORD.search(line) or line.startswith("Accelerator"):
            previous = lines[index - 1] if index else ""
            following = lines[index + 1 : index + 1 + _ANSWER_LINES]
            yield from _facts_on(line, previous, following)


def _facts_on(line: str, previous: str, following: Sequence[str]) -> Iterator[Fact]:
    if following and _HEADING.fullmatch(line):  # an issue form puts the answer under its question
        line = f"{line.rstrip(' :')}: {following[0]}"
    stated = _stated_on(line, previous)
    yield from _ranked_together(stated)
    for answer in _answers_to(line, following):
        if answer.subject not in stated:
            yield answer
    yield from gpu_facts_in(line)


def _stated_on(line: str, previous: str) -> dict[Field, Fact]:
    facts: dict[Field, Fact] = {}
    for pattern in PATTERNS:
        if pattern.field in facts:
            continue
        if match := pattern.regex.search(line):
            facts[pattern.field] = Fact(pattern.field, match[1].lower(), pattern.rank)
    # nvidia-smi's "CUDA Version" is the newest that the driver supports, not one that is installed.
    if Field.SOME_CUDA in facts and _SMI_CUDA.search(f"{previous} {line}"):
        del facts[Field.SOME_CUDA]
    if "used to build" in line:  # in "ROCM used to build PyTorch: 3.8", that is not torch's version
        facts.pop(Field.TORCH, None)
    return facts


def _ranked_together(facts: dict[Field, Fact]) -> list[Fact]:
    """Trust what shares a line with torch's version as much as that. One version in a sentence is only talk."""
    if len(facts) < 2:
        return [fact for fact in facts.values() if fact.rank > Rank.SENTENCE]
    if Field.TORCH not in facts:
        return list(facts.values())
    shared_rank = min(facts[Field.TORCH].rank, Rank.LIST)
    ranked = []
    for fact in facts.values():
        ranked.append(fact if fact.rank == Rank.LABEL else replace(fact, rank=shared_rank))
    return ranked


def _answers_to(line: str, following: Sequence[str]) -> Iterator[Fact]:
    """Yield the values that a Python prompt or `pip show` printed below this line."""
    if "torch.__version__" in line or line == "Name: torch":
        yield from _first_answer(Field.TORCH, _TORCH_ANSWER, following)
    if "torch.version.cuda" in line:
        yield from _first_answer(Field.CUDA, _CUDA_ANSWER, following)


def _first_answer(field: Field, answer: re.Pattern[str], lines: Sequence[str]) -> Iterator[Fact]:
    for line in lines:
        if match := answer.fullmatch(line):
            yield Fact(field, match[1], Rank.LIST)
            return
