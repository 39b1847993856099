"""All that is read from an issue before anything runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repromatrix.triage.issue.code import Program, find_program
from repromatrix.triage.issue.code.document import Document, read_document
from repromatrix.triage.issue.code.doubts import doubts_about_the_code, doubts_about_the_machine, happens_only_at_times
from repromatrix.triage.issue.code.edits import edit
from repromatrix.triage.issue.nearest_build import nearest_build
from repromatrix.triage.issue.packages import Package, imported_by, packages_for, torch_versions_in
from repromatrix.triage.issue.paste import lines_of
from repromatrix.triage.issue.reported import ReportedStack, read_stacks
from repromatrix.triage.issue.symptoms import find_symptom
from repromatrix.triage.issue.symptoms.base import Symptom
from repromatrix.triage.issue.symptoms.errors import Raises
from repromatrix.util.versions import agree, sort_key

MAX_BYTES = 256 * 2**10  # four times what GitHub takes


@dataclass(frozen=True)
class Case:
    program: Program
    symptom: Symptom
    stack: ReportedStack
    torch: str | None  # the published release that is nearest to the reporter's
    other_torches: Sequence[str]  # that the text names
    uses_torch: bool
    packages: Sequence[Package]
    suspect: Package | None
    on_gpu: bool  # here
    is_intermittent: bool


def read_case(text: str, *, has_gpu: bool) -> Case:
    document = read_document(text)
    lines = lines_of(document.text)
    program = find_program(document)
    edit(program, document, has_gpu=has_gpu)
    packages = packages_for(program.code, lines)

    stack = max(read_stacks(text), key=lambda each: sort_key(each.torch or "0"), default=ReportedStack())
    named = [_published(version) for version in torch_versions_in(lines, others=packages)]
    torch = _published(stack.torch) if stack.torch else None
    versions = [version for version in (stack.torch, *(package.reported for package in packages)) if version]
    symptom = find_symptom(document, program, [version.partition("+")[0] for version in versions])

    imports_torch = "torch" in imported_by(program.code) or any(package.is_companion for package in packages)
    on_gpu = has_gpu and program.wants_a_gpu
    program.doubts += _doubts_about(document, program, symptom, on_gpu=on_gpu)
    return Case(
        program=program,
        symptom=symptom,
        stack=stack,
        torch=torch,
        other_torches=[version for version in named if not (torch and agree(version, torch))],
        uses_torch=imports_torch or "torch" in document.text.lower(),
        packages=packages,
        suspect=_suspect(packages, document, symptom, imports_torch=imports_torch),
        on_gpu=on_gpu,
        is_intermittent=happens_only_at_times(document),
    )


def _published(torch: str) -> str:
    return nearest_build({"torch": torch}).torch


def _doubts_about(document: Document, program: Program, symptom: Symptom, *, on_gpu: bool) -> Iterator[str]:
    if not on_gpu and isinstance(symptom, Raises) and symptom.is_of_a_gpu:
        yield "the error is a GPU's, and none was used"
    yield from doubts_about_the_machine(document, program.code, on_gpu=on_gpu)
    yield from doubts_about_the_code(document, program.code)


def _suspect(
    packages: Sequence[Package], document: Document, symptom: Symptom, *, imports_torch: bool
) -> Package | None:
    """Return the package that the report points to, if that is not torch. A companion moves only with torch."""
    candidates = [package for package in packages if not package.is_companion]
    last_frames = re.findall(r"-packages[/\\](\w+)", document.text)[-1:]
    pointers = " ".join([document.title, symptom.quote, *last_frames]).lower().replace("_", "-")
    for package in candidates:
        if package.others or re.search(rf"\b{package.name}\b", pointers):
            return package
    return candidates[0] if candidates and not imports_torch else None
