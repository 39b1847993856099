"""A reported stack as a matrix: the reporter's cell, and its neighbours on each axis."""

from __future__ import annotations

import json
import logging
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack import builds
from repromatrix.triage.issue.gpu_facts import model_of
from repromatrix.triage.issue.nearest_build import (
    NearestBuild,
    closest,
    dotted,
    nearest_build,
    usable_pythons,
    usable_releases,
)
from repromatrix.triage.issue.packages import pins_of
from repromatrix.triage.issue.reported import ReportedStack
from repromatrix.util.text import listed, plain
from repromatrix.util.versions import parts

log = logging.getLogger(__name__)

_COMMENT_WIDTH = 110

Axes = dict[str, str]


class ReportedMatrix(NamedTuple):
    text: str
    notes: list[str]  # the text holds them too, as comments


class _Suggestion(NamedTuple):
    """A cell, and the comment above it."""

    title: str
    axes: Axes


def matrix_for(stack: ReportedStack) -> ReportedMatrix:
    """Write the matrix file. Of the paste, only matched values reach it, each one quoted or in a comment."""
    build = nearest_build(_software_axes(stack))
    notes = [*_notes_on_build(build), *_notes_on_stack(stack), *stack.notes]
    lines = _comment(f"Reported: {stack}.")
    for note in notes:
        lines += _comment(note)
    if stack.packages:
        lines.append(
            "wheels-only: true  # the names below are from the report, so none of their code may run on this host"
        )
        lines.append(f"install: {json.dumps([package.name for package in stack.packages])}")
    lines.append("matrix:")
    for suggestion in _distinct(_suggestions(stack, build)):
        lines += _comment(suggestion.title, indent="  ")
        lines.append(f"  - {_flow_map(suggestion.axes | _pins(stack, suggestion.axes, build))}")
    return ReportedMatrix("\n".join(lines) + "\n", [plain(note) for note in notes])


def _pins(stack: ReportedStack, axes: Axes, build: NearestBuild) -> Axes:
    return pins_of(stack.packages, is_reporters_torch=axes.get("torch", "") == build.torch)


def _software_axes(stack: ReportedStack) -> Axes:
    python = dotted(_minor(stack.python or ""))
    return _without_blanks({"torch": stack.torch, "python": python, "cuda": stack.cuda, "rocm": stack.rocm})


def _notes_on_build(build: NearestBuild) -> Iterator[str]:
    if not build.reasons:
        return
    nearest = listed([setting(axis, value) for axis, value in build.axes.items()])
    yield f"That build cannot be installed: {'; '.join(build.reasons)}. The nearest that can is {nearest}."
    for toolkit in builds.TOOLKIT_NAMES:
        if build.torch and toolkit in build.axes and not builds.builds_of(build.torch, toolkit):
            yield f"Its {axis_name(toolkit)} builds are not on record, so this one is only tried."


def _notes_on_stack(stack: ReportedStack) -> Iterator[str]:
    if not stack.torch:
        yield "The report names no torch. Add `torch:` to each cell if the repro needs it."
    if stack.gpu_usable is False and (stack.cuda or stack.rocm or stack.gpu):
        yield "The reporter's torch could not use a GPU, so their cell is a CPU cell."


def _suggestions(stack: ReportedStack, build: NearestBuild) -> Iterator[_Suggestion]:
    on_cpu = {axis: value for axis, value in build.axes.items() if axis not in builds.TOOLKIT_NAMES}
    on_one_gpu = {**build.axes, "gpus": "1"}
    title = "The nearest to the reporter's cell." if build.reasons else "The reporter's cell."
    if _ran_on_a_gpu(stack):
        base = {**build.axes, "gpus": str(stack.gpus or 1)}
        yield _Suggestion(title, base | _host_demands(stack))
        yield _Suggestion("The same on any driver and GPU model, as are the cells below.", base)
        yield _Suggestion("On the CPU.", on_cpu)
        yield _Suggestion("One GPU.", on_one_gpu)
    else:
        base = on_cpu
        yield _Suggestion(title, base)
        if stack.cuda or stack.rocm or stack.gpu:
            yield _Suggestion("On a GPU.", on_one_gpu)
    if build.torch:
        yield from _other_releases(base)
        yield from _other_builds(base)


def _ran_on_a_gpu(stack: ReportedStack) -> bool:
    if stack.gpu_usable is not None:
        return stack.gpu_usable
    log.debug("the report does not say whether torch could use a GPU, so its build, driver and GPU decide")
    if stack.torch and "+cpu" in stack.torch:
        return False
    return any((stack.cuda, stack.rocm, stack.driver, stack.gpu, stack.arch))


def _host_demands(stack: ReportedStack) -> Axes:
    branch = (stack.driver or "").partition(".")[0]
    model = stack.arch or model_of(stack.gpu or "")
    return _without_blanks({"driver": branch, "gpu": model})


def _other_releases(base: Axes) -> Iterator[_Suggestion]:
    """Yield the newest patch of the minor before this torch, and of the one after it."""
    newest_patches = {_minor(release): release for release in usable_releases()}
    reported = _minor(base["torch"])
    older = [release for minor, release in newest_patches.items() if minor < reported]
    newer = [release for minor, release in newest_patches.items() if minor > reported]
    if older:
        yield _with_release(base, older[-1], "An older torch")
    if newer:
        yield _with_release(base, newer[0], "A newer torch")


def _with_release(base: Axes, release: str, title: str) -> _Suggestion:
    build = nearest_build({**base, "torch": release})
    if build.reasons:
        title += f"; more changes with it, since {listed(build.reasons)}"
    return _Suggestion(f"{title}.", build.axes)


def _other_builds(base: Axes) -> Iterator[_Suggestion]:
    """Yield the same torch for the nearest other CUDA, ROCm and Python. Of two as near, take the newer."""
    for axis in (*builds.TOOLKIT_NAMES, "python"):
        if axis not in base:
            continue
        newest_first = reversed(_published_for(base["torch"], axis))
        others = [version for version in newest_first if _minor(version) != _minor(base[axis])]
        if others:
            yield _Suggestion(f"Another {axis_name(axis)}.", {**base, axis: closest(base[axis], others)})


def _published_for(torch: str, axis: str) -> list[str]:
    if axis == "python":
        return usable_pythons(torch)
    return list(builds.builds_of(torch, axis) or ())


def _distinct(suggestions: Iterable[_Suggestion]) -> list[_Suggestion]:
    by_cell: dict[str, _Suggestion] = {}
    for suggestion in suggestions:
        by_cell.setdefault(make_cell(suggestion.axes).id, suggestion)
    return list(by_cell.values())


def _minor(version: str) -> tuple[int, ...]:
    return parts(version)[:2]


def _without_blanks(axes: Mapping[str, str | None]) -> Axes:
    return {axis: value for axis, value in axes.items() if value}


def _flow_map(axes: Axes) -> str:
    axes = axes or {"cuda": "cpu"}  # a block needs an axis
    pairs = [f"{axis}: {json.dumps(value)}" for axis, value in axes.items()]
    return "{" + ", ".join(pairs) + "}"


def _comment(text: str, indent: str = "") -> list[str]:
    margin = f"{indent}# "
    return textwrap.wrap(
        plain(text), _COMMENT_WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )
