"""The environments that a pasted text describes. The text is only ever matched, never run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from repromatrix.errors import InputError
from repromatrix.matrix.words import setting
from repromatrix.results.records import FORMAT
from repromatrix.triage.issue.facts import LABEL, SENTENCE, Fact, facts_in
from repromatrix.triage.issue.paste import lines_of
from repromatrix.util.text import listed
from repromatrix.util.versions import parts, suffix

FIELDS = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu")
MOST_ENVIRONMENTS = 50
_IDENTIFYING = ("torch", "python", "cuda", "rocm", "hip", "driver", "gpu 0")

Block = dict[str, Fact]


@dataclass(frozen=True)
class Environment:
    """None is what the report does not say."""

    torch: str | None = None
    python: str | None = None
    cuda: str | None = None
    rocm: str | None = None
    driver: str | None = None
    gpus: int | None = None
    gpu: str | None = None
    arch: str | None = None
    gpu_usable: bool | None = None
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **{name: getattr(self, name) for name in FIELDS}}

    def __str__(self) -> str:
        said = {name: getattr(self, name) for name in FIELDS}
        return ", ".join(value if name == "gpu" else setting(name, str(value)) for name, value in said.items() if value)


def read_environments(text: str) -> list[Environment]:
    """In the order of the text. One that is pasted twice, or in parts, counts once."""
    facts = list(facts_in(lines_of(text)))
    kept: list[Block] = []
    for block in _blocks(facts):
        same = next((other for other in reversed(kept) if _compatible(other, block)), None)
        if same is not None:
            for fact in block.values():
                _add(same, fact)
        elif len(kept) < MOST_ENVIRONMENTS:
            kept.append(block)
        else:
            raise InputError(f"The text describes over {MOST_ENVIRONMENTS} environments. Keep the one you mean.")
    found = [_environment(block) for block in kept if _is_environment(block)]
    found = [one for one in found if one.torch or one.driver] or found
    return [one for one in found if str(one)]


def _blocks(facts: list[Fact]) -> Iterator[Block]:
    """A block ends where a tool's output starts, or where a field comes a second time."""
    best = max((fact.rank for fact in facts if fact.field == "torch"), default=LABEL)
    block: Block = {}
    if best > SENTENCE and any(fact.field == "torch" for fact in facts):
        facts = [fact for fact in facts if fact.rank > SENTENCE]  # beside a real report, such talk is of other machines
    for fact in facts:
        if fact.field == "torch" and fact.rank < best:
            fact = Fact("listed torch", fact.value, fact.rank)
        earlier = block.get(fact.field)
        repeated = earlier is not None and fact.field in _IDENTIFYING and min(fact.rank, earlier.rank) >= best
        if block and (repeated or fact.field == "start"):
            yield block
            block = {}
        _add(block, fact)
    yield block


def _add(block: Block, fact: Fact) -> None:
    """The better source wins, and then the fuller spelling of the same value."""
    earlier = block.get(fact.field)
    if (
        earlier is None
        or fact.rank > earlier.rank
        or (fact.rank == earlier.rank and len(fact.value) > len(earlier.value) and _agree(earlier, fact))
    ):
        block[fact.field] = fact


def _compatible(one: Block, other: Block) -> bool:
    shared = [(one[name], other[name]) for name in _IDENTIFYING if name in one and name in other]
    counts = {len(_numbered(block)) for block in (one, other)} - {0}
    both_whole = "torch" in one and "torch" in other  # nvidia-smi's table is often cut short
    return all(_agree(a, b) or a.rank != b.rank for a, b in shared) and not (both_whole and len(counts) > 1)


def _agree(one: Fact, other: Fact) -> bool:
    short, long = sorted((one.value, other.value), key=len)
    if one.field.startswith("gpu"):
        return any(word.rstrip(". ") in whole for word, whole in ((short, long), (long, short)))
    return long == short or long.startswith((f"{short}.", f"{short}+"))


def _is_environment(block: Block) -> bool:
    telling = {"torch", "listed torch", "cuda", "rocm", "hip", "driver", "gpu 0"}
    return bool(telling & block.keys()) or ("python" in block and bool({"start", "gpu", "some cuda"} & block.keys()))


def _numbered(block: Block) -> list[str]:
    return [fact.value for name, fact in block.items() if name.startswith("gpu ")]


def _environment(block: Block) -> Environment:
    said = {name: fact.value for name, fact in block.items()}
    notes = []
    torch = said.get("torch") or said.get("listed torch")
    other = said.get("listed torch", "")
    if torch and other and (parts(other)[: len(parts(torch))] != parts(torch)[: len(parts(other))]):
        notes.append(f"The text also names torch {other}.")
    elif torch and "+" not in torch and (parts(other), suffix(other)) == (parts(torch), suffix(torch)):
        said["tag"] = other.partition("+")[2]
    cuda, rocm = _build(torch, said, notes)
    names = _numbered(block)
    if len({name for name in names if not name.endswith("...")}) > 1:
        notes.append(f"The GPUs are of several models: {listed(list(dict.fromkeys(names)))}.")
    if system := said.get("system"):
        name = {"win": "Windows", "mac": "macOS", "dar": "macOS"}.get(system[:3], "an ARM processor")
        notes.append(f"It was reported on {name}. Cells run on this machine's Linux, so a pass says nothing of that.")
    return Environment(
        torch=torch,
        python=said.get("python"),
        cuda=cuda,
        rocm=rocm,
        driver=said.get("driver"),
        gpus=len(names) or (int(said["gpus"]) if "gpus" in said else None),
        gpu=names[0] if names and not (names[0].endswith("...") and "gpu" in said) else said.get("gpu"),
        arch=said.get("arch"),
        gpu_usable=said["available"] in ("true", "yes", "cuda") if "available" in said else None,
        notes=tuple(notes),
    )


def _build(torch: str | None, said: dict[str, str], notes: list[str]) -> tuple[str | None, str | None]:
    """The CUDA or the ROCm that torch was built with."""
    tag = (torch or "").partition("+")[2] or said.get("tag", "")
    if rocm := re.match(r"rocm(\d{1,2}\.\d{1,2}(?:\.\d{1,2}(?!\d))?)", tag):
        return None, rocm[1]
    if parts(said.get("cuda", "")):
        return said["cuda"], None
    if "rocm" in said or "hip" in said:
        return None, _rocm_release(said.get("rocm") or said["hip"])
    if cuda := re.match(r"cu([7-9]|1\d)(\d)(?!\d)", tag):
        return f"{cuda[1]}.{cuda[2]}", None
    if "cuda" in said or tag.startswith(("cpu", "xpu")):
        return None, None
    if torch and said.get("conda build", "").startswith(f"{torch} "):
        return said["conda build"].rpartition("cuda")[2], None
    for vendor, name in (("rocm", "ROCm"), ("cuda", "CUDA")):
        if written := said.get(f"some {vendor}"):
            if torch:
                notes.append(f"The report does not say that torch was built with {name} {written}: ask, if it matters.")
            return (written, None) if vendor == "cuda" else (None, _rocm_release(written))
    return None, None


def _rocm_release(version: str) -> str:
    """HIP's 6.3.42131 is ROCm 6.3: its third part is a build number, not a patch."""
    numbers = parts(version)
    return ".".join(map(str, numbers if len(numbers) == 3 and 0 < numbers[2] < 100 else numbers[:2]))
