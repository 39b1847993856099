"""The stacks that a pasted text describes. The text is only ever matched, never run."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from repromatrix.incell.observed import MACOS, WINDOWS
from repromatrix.matrix.axes.system import name_of_system
from repromatrix.matrix.words import setting
from repromatrix.results.records import FORMAT
from repromatrix.triage.issue.blocks import Block, blocks_of
from repromatrix.triage.issue.code import find_program
from repromatrix.triage.issue.code.document import read_document
from repromatrix.triage.issue.code.edits import edit
from repromatrix.triage.issue.facts import Field
from repromatrix.triage.issue.lines import facts_in
from repromatrix.triage.issue.packages import Package, packages_for, torch_versions_in
from repromatrix.triage.issue.paste import lines_of
from repromatrix.util.text import listed
from repromatrix.util.versions import parts, suffix

log = logging.getLogger(__name__)

MOST_CHARACTERS_WITH_CODE = 256 * 2**10  # the rest of a longer text is a log

_ROCM_TAG = re.compile(r"rocm(\d{1,2}\.\d{1,2}(?:\.\d{1,2}(?!\d))?)")  # rocm6.2 or rocm6.2.4
_CUDA_TAG = re.compile(r"cu(?P<major>[7-9]|1\d)(?P<minor>\d)(?!\d)")  # cu124 or cu92
_HIGHEST_ROCM_PATCH = 99
_CUT_SHORT = "..."  # how nvidia-smi ends a name that does not fit
_MEANS_USABLE = ("true", "yes", "cuda")


@dataclass(frozen=True)
class ReportedStack:
    """What a report says of one machine. None is what it does not say."""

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
    packages: tuple[Package, ...] = ()  # those that the code in the text needs

    def axes(self) -> dict[str, str | int | None]:
        return {
            "torch": self.torch,
            "python": self.python,
            "cuda": self.cuda,
            "rocm": self.rocm,
            "driver": self.driver,
            "gpus": self.gpus,
            "gpu": self.gpu,
        }

    def as_json(self) -> dict[str, object]:
        packages = {package.name: package.reported for package in self.packages}
        return {"format": FORMAT, **self.axes(), **({"packages": packages} if packages else {})}

    def __str__(self) -> str:
        phrases = []
        for axis, value in self.axes().items():
            if value:
                phrases.append(str(value) if axis == "gpu" else setting(axis, str(value)))
        phrases += [f"{package.name} {package.reported}" for package in self.packages if package.reported]
        return ", ".join(phrases)


class _Build(NamedTuple):
    """The CUDA or the ROCm that torch was built with. A CPU build has neither."""

    cuda: str | None = None
    rocm: str | None = None
    doubt: str | None = None  # a note for the user, if it is a guess


def read_stacks(text: str) -> list[ReportedStack]:
    """Return the stacks in the order of the text."""
    lines = lines_of(text)
    stacks = _stacks_in(lines)
    packages = tuple(packages_for(_code_in(text), lines))
    if not any(stack.torch for stack in stacks) and len(stacks) <= 1:
        stacks = _completed_from_prose(stacks, torch_versions_in(lines, others=packages), packages)
    return [replace(stack, packages=packages) for stack in stacks]


def _code_in(text: str) -> str:
    document = read_document(text[:MOST_CHARACTERS_WITH_CODE])
    program = find_program(document)
    edit(program, document, has_gpu=True)
    return program.code


def _completed_from_prose(
    stacks: list[ReportedStack], torches: Sequence[str], packages: Sequence[Package]
) -> list[ReportedStack]:
    """Unless the text says which, the newest is taken for the reporter's: most reports follow an upgrade."""
    stack = stacks[0] if stacks else ReportedStack()
    if torches:
        note = f"torch {torches[0]} is taken from the prose" + (
            f", which also names {listed(torches[1:])}." if torches[1:] else "."
        )
        return [replace(stack, torch=torches[0], notes=(*stack.notes, note))]
    return [stack] if stacks or any(package.reported for package in packages) else []


def _stacks_in(lines: Sequence[str]) -> list[ReportedStack]:
    facts = list(facts_in(lines))
    stacks = [_stack_of(block) for block in blocks_of(facts) if block.describes_a_stack()]
    substantial = [stack for stack in stacks if stack.torch or stack.driver]
    if substantial and len(substantial) < len(stacks):
        log.debug("leaving out the stacks with neither a torch nor a driver, since others have one")
        stacks = substantial
    return [stack for stack in stacks if any(stack.axes().values())]


def _stack_of(block: Block) -> ReportedStack:
    torch = block.value(Field.TORCH) or block.value(Field.OTHER_TORCH)
    build = _build_of(torch, block)
    usable = block.value(Field.GPU_USABLE)
    notes = [_note_on_other_torch(torch, block), build.doubt, _note_on_mixed_gpus(block), _note_on_system(block)]
    return ReportedStack(
        torch=torch,
        python=block.value(Field.PYTHON),
        cuda=build.cuda,
        rocm=build.rocm,
        driver=block.value(Field.DRIVER),
        gpus=_gpu_count(block),
        gpu=_gpu_name(block),
        arch=block.value(Field.ARCH),
        gpu_usable=None if usable is None else usable in _MEANS_USABLE,
        notes=tuple(note for note in notes if note),
    )


def _gpu_count(block: Block) -> int | None:
    if names := block.numbered_gpus():
        return len(names)
    count = block.value(Field.GPUS)
    return int(count) if count else None


def _gpu_name(block: Block) -> str | None:
    names = block.numbered_gpus()
    written = block.value(Field.GPU)
    if not names or (names[0].endswith(_CUT_SHORT) and written is not None):
        return written
    return names[0]


def _build_of(torch: str | None, block: Block) -> _Build:
    """Return the build from the best evidence there is."""
    tag = _build_tag(torch, block)
    cuda = block.value(Field.CUDA)  # may be "none" or "n/a"
    rocm = block.value(Field.ROCM) or block.value(Field.HIP)
    conda_build = block.value(Field.CONDA_BUILD) or ""

    if rocm_tag := _ROCM_TAG.match(tag):
        return _Build(rocm=rocm_tag[1])
    if cuda and parts(cuda):
        return _Build(cuda=cuda)
    if rocm:
        return _Build(rocm=_rocm_release(rocm))
    if cuda_tag := _CUDA_TAG.match(tag):
        return _Build(cuda=f"{cuda_tag['major']}.{cuda_tag['minor']}")
    if cuda or tag.startswith(("cpu", "xpu")):
        return _Build()
    if torch and conda_build.startswith(f"{torch} "):
        return _Build(cuda=conda_build.rpartition("cuda")[2])
    return _guessed_build(torch, block)


def _build_tag(torch: str | None, block: Block) -> str:
    """Return what follows the + in torch's version, or in a package list's spelling of the same version."""
    if not torch:
        return ""
    if "+" in torch:
        return torch.partition("+")[2]
    other_torch = block.value(Field.OTHER_TORCH) or ""
    if parts(other_torch) == parts(torch) and suffix(other_torch) == suffix(torch):
        return other_torch.partition("+")[2]
    return ""


def _guessed_build(torch: str | None, block: Block) -> _Build:
    """Return a version that the text mentions, though it may be only a toolkit on the host."""
    if rocm := block.value(Field.SOME_ROCM):
        return _Build(rocm=_rocm_release(rocm), doubt=_doubt(torch, f"ROCm {rocm}"))
    if cuda := block.value(Field.SOME_CUDA):
        return _Build(cuda=cuda, doubt=_doubt(torch, f"CUDA {cuda}"))
    return _Build()


def _doubt(torch: str | None, toolkit: str) -> str | None:
    if not torch:
        return None
    return f"The report does not say that torch was built with {toolkit}: ask, if it matters."


def _rocm_release(version: str) -> str:
    """Return ROCm's 6.3 for HIP's 6.3.42131, whose third part is a build number and not a patch."""
    major, minor, *rest = parts(version)
    if rest and 0 < rest[0] <= _HIGHEST_ROCM_PATCH:
        return f"{major}.{minor}.{rest[0]}"
    return f"{major}.{minor}"


def _note_on_other_torch(torch: str | None, block: Block) -> str | None:
    other_torch = block.value(Field.OTHER_TORCH)
    if not torch or not other_torch:
        return None
    shared_parts = zip(parts(torch), parts(other_torch), strict=False)
    if all(ours == theirs for ours, theirs in shared_parts):
        return None
    return f"The text also names torch {other_torch}."


def _note_on_mixed_gpus(block: Block) -> str | None:
    names = list(dict.fromkeys(block.numbered_gpus()))
    whole_names = [name for name in names if not name.endswith(_CUT_SHORT)]
    if len(whole_names) < 2:
        return None
    return f"The GPUs are of several models: {listed(names)}."


def _note_on_system(block: Block) -> str | None:
    system = block.value(Field.SYSTEM)
    if system is None:
        return None
    if system not in ("windows", "darwin") and not system.startswith("mac"):
        return "It was reported on an ARM processor. A pass on another says nothing of that."
    demand = WINDOWS if system == "windows" else MACOS
    name = name_of_system(demand)
    return f"It was reported on {name}. A pass elsewhere says nothing of that: `os: {demand}` demands it."
