"""What each line of a report says. Nothing here decides which line to believe."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repromatrix.triage.issue.gpu_facts import listed_gpus, named_gpus

# How far a fact is trusted: a tool's own label, a short label or a package list, words in a sentence.
LABEL, LIST, SENTENCE = 3, 2, 1


@dataclass(frozen=True)
class Fact:
    field: str
    value: str
    rank: int = LABEL


_NUMBER = r"\d{1,9}"
_TORCH = (
    rf"[0-3]\.\d{{1,2}}(?!\d)(?:\.\d{{1,2}}(?!\d))?(?:\.?(?:a|b|rc|dev|post){_NUMBER})*"
    r"(?:\+[a-z0-9]{1,40}(?:[._-][a-z0-9]{1,40}){0,6})?"
)
_PYTHON = r"[23]\.\d{1,2}(?!\d)(?:\.\d{1,2}(?!\d))?"
_CUDA = r"(?:[7-9]|1\d)\.\d(?!\d)"
_ROCM = rf"\d{{1,2}}\.\d{{1,2}}(?!\d)(?:\.{_NUMBER})?"
_DRIVER = r"[1-9]\d\d(?![\dA-Za-z])(?:\.\d{1,3}){0,2}"

_START = r"(?:^\|? ?|[,;] ?| - )"
_HINT = r"(?: ?\([^:]{0,80}?\))?"  # (GPU?), (e.g., 1.0)
_IS = rf"{_HINT}(?: ?(?:[:|]|==?) ?| (?:is |- )?)['\"]?v?"
_VERSION = r"(?:[ _]version)?"
_WORD = r"(?<![\w./-])"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


# A line gives each field at most once: the first pattern that fits.
_PATTERNS = [
    (field, rank, _pattern(text))
    for field, rank, text in (
        ("torch", LABEL, rf"{_START}(?:py)?torch[ _]version{_IS}(?:(?:py)?torch[ =-]*)?({_TORCH})"),
        ("torch", LIST, rf"torch\.__version__\)?(?: ?[:=#] ?| is | )['\"]?({_TORCH})"),
        ("torch", LIST, rf"^(?:\[\w+\] |\| ?)?(?:py)?torch{_IS}({_TORCH})['\"]?(?:$| ?[,;|(]| \S*[_/]\S*|(?<=\+cpu))"),
        ("torch", LIST, rf"{_START}(?:py)?torch ?[:|] ?['\"]?v?({_TORCH})"),
        ("torch", LIST, rf"^(?:(?:py)?torch-?)?['\"]?(?=\S+\+(?:cu\d|rocm\d|cpu))({_TORCH})['\"]?$"),
        ("torch", SENTENCE, rf"{_WORD}(?:py)?torch{_VERSION}(?:{_IS}|-?)({_TORCH})"),
        ("python", LABEL, rf"{_START}python[ _]version{_IS}(?:python ?)?({_PYTHON})"),
        ("python", LIST, rf"{_START}python{_IS}({_PYTHON})"),
        ("python", SENTENCE, rf"{_WORD}python{_VERSION}(?:{_IS}|-?)({_PYTHON})"),
        ("cuda", LABEL, rf"^CUDA used to build PyTorch{_IS}({_CUDA}|None|N/A)"),
        ("cuda", LIST, rf"torch\.version\.cuda\)?(?: ?[:=#] ?| is | )['\"]?({_CUDA})"),
        ("conda build", LIST, rf"^(?:\[conda\] )?pytorch ({_TORCH} py[\d.]+_cuda{_CUDA})"),
        ("some cuda", LIST, rf"{_START}cuda(?: ?/ ?cudnn)?(?: version)?{_IS}(?:cuda[ :-]*v?)?({_CUDA})"),
        ("some cuda", SENTENCE, rf"{_WORD}cuda(?: version)?(?:{_IS})?({_CUDA})"),
        ("rocm", LABEL, rf"^ROCm(?: SDK)? used to build PyTorch{_IS}({_ROCM})"),
        ("hip", LABEL, rf"(?:^HIP used to build PyTorch|torch\.version\.hip){_IS}({_ROCM})"),
        ("some rocm", LIST, rf"{_START}rocm(?: version)?{_IS}(?:rocm ?)?({_ROCM})"),
        ("some rocm", SENTENCE, rf"{_WORD}rocm(?: version)?{_IS}({_ROCM})"),
        ("driver", LABEL, rf"\b(?:driver|kmd)[ _]version{_IS}({_DRIVER})"),
        ("driver", LIST, rf"{_START}(?:(?:nvidia|gpu|cuda) )?driver{_IS}({_DRIVER})"),
        ("driver", SENTENCE, rf"{_WORD}driver{_IS}({_DRIVER})"),
        ("available", LIST, rf"^(?:Is )?CUDA available\??{_IS}(True|False|Yes|No)\b"),
        ("available", LIST, r"^PyTorch version \((?:GPU|accelerator)\?\) ?: ?\S+ \((True|False|CUDA|NA)\)"),
        ("system", LIST, rf"^(?:OS|(?:Python )?platform){_HINT} ?:.*?\b(Windows|mac ?OS|Darwin|aarch64|arm64)"),
        ("start", LABEL, r"^(Collecting environment information|(?:transformers|diffusers) version ?:)"),
    )
]
_WORTH_A_LOOK = _pattern(r"torch|python|cuda|rocm|hip|driver|kmd|gpu|\+c[up]|os\b|platform|collecting|ers version|\|")
_SMI_CUDA = _pattern(r"(?:driver|kmd) version ?: ?[\d.]+ cuda (?:umd )?version")
_HEADING = _pattern(r"(?:(?:py)?torch|python|cuda|rocm|(?:nvidia )?driver)(?: version)? ?:?|GPU(?: models?| type)? ?:?")
_ASKED = {
    "torch.__version__": ("torch", _TORCH),
    "torch.version.cuda": ("cuda", _CUDA),
    "Name: torch": ("torch", _TORCH),
}


def facts_in(lines: Sequence[str]) -> Iterator[Fact]:
    for index, line in enumerate(lines):
        if not _WORTH_A_LOOK.search(line) and not line.startswith("Accelerator"):
            continue
        after = lines[index + 1 : index + 5]
        if after and _HEADING.fullmatch(line):  # an issue form puts the answer under its question
            line = f"{line.rstrip(' :')}: {after[0]}"
        found: dict[str, Fact] = {}
        for field, rank, pattern in _PATTERNS:
            if field not in found and (match := pattern.search(line)):
                found[field] = Fact(field, match[1].lower(), rank)
        # nvidia-smi's "CUDA Version" is the newest that the driver supports.
        if "some cuda" in found and _SMI_CUDA.search(f"{lines[index - 1] if index else ''} {line}"):
            del found["some cuda"]
        if "used to build" in line:
            found.pop("torch", None)
        yield from _as_one_statement(found)
        yield from (fact for fact in _answers(line, after) if fact.field not in found)
        if gpus := listed_gpus(line):
            yield from (Fact(f"gpu {number}", name) for number, name in gpus.items())
        else:
            yield from (Fact(field, value, LIST) for field, value in named_gpus(line).items())


def _as_one_statement(found: dict[str, Fact]) -> list[Fact]:
    """What shares a line with torch's version is as trusted as that. One version in a sentence is only talk."""
    if len(found) < 2:
        return [fact for fact in found.values() if fact.rank > SENTENCE]
    if "torch" not in found:
        return list(found.values())
    rank = min(found["torch"].rank, LIST)
    return [fact if fact.rank == LABEL else replace(fact, rank=rank) for fact in found.values()]


def _answers(line: str, after: Sequence[str]) -> Iterator[Fact]:
    """A value that a prompt or `pip show` printed on a line of its own."""
    for question, (field, form) in _ASKED.items():
        if question in line and (not question.startswith("Name") or line == question):
            answers = (re.fullmatch(rf"(?:Version: |Out\[\d+\]: )?['\"]?({form})['\"]?", one) for one in after)
            if answer := next(filter(None, answers), None):
                yield Fact(field, answer[1], LIST)
