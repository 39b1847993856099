"""A reported environment as a matrix: the reporter's cell, and its neighbours on each axis."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack import builds
from repromatrix.triage.issue.gpu_facts import model_of
from repromatrix.triage.issue.nearest_build import closest, installable, pythons, usable_releases
from repromatrix.triage.issue.reported import Environment
from repromatrix.util.text import listed, plain
from repromatrix.util.versions import parts

Axes = dict[str, str]


def matrix_text(report: Environment) -> tuple[str, list[str]]:
    """The file, and the notes that its comments hold. Only matched values reach it, each one quoted."""
    software, reasons = installable(_software(report))
    notes = [*_notes(report, software, reasons), *report.notes]
    lines = [line for note in [f"Reported: {report}.", *notes] for line in _comment(note, "")]
    lines.append("matrix:")
    seen = set()
    for title, axes in _cells(report, software, exact=not reasons):
        if (cell := make_cell(axes).id) not in seen:
            seen.add(cell)
            block = ", ".join(f"{axis}: {json.dumps(value)}" for axis, value in (axes or {"cuda": "cpu"}).items())
            lines += [*_comment(title, "  "), f"  - {{{block}}}"]
    return "\n".join(lines) + "\n", [plain(note) for note in notes]


def _software(report: Environment) -> Axes:
    python = ".".join(map(str, parts(report.python or "")[:2]))
    said = {"torch": report.torch, "python": python, "cuda": report.cuda, "rocm": report.rocm}
    return {axis: value for axis, value in said.items() if value}


def _on_gpu(report: Environment) -> bool:
    if report.gpu_usable is not None:
        return report.gpu_usable
    signs = (report.cuda, report.rocm, report.driver, report.gpu, report.arch)
    return any(signs) and "+cpu" not in (report.torch or "")


def _notes(report: Environment, software: Axes, reasons: list[str]) -> Iterator[str]:
    if reasons:
        nearest = listed([setting(axis, value) for axis, value in software.items()])
        yield f"That build cannot be installed: {'; '.join(reasons)}. The nearest that can is {nearest}."
        for vendor in software.keys() & builds.VENDOR_NAMES.keys():
            if "torch" in software and not builds.builds_of(software["torch"], vendor):
                yield f"Its {axis_name(vendor)} builds are not on record, so this one is only tried."
    if not report.torch:
        yield "The report names no torch. Add `torch:` to each cell if the repro needs it."
    if report.gpu_usable is False and (report.cuda or report.rocm or report.gpu):
        yield "The reporter's torch could not use a GPU, so their cell is a CPU cell."


def _cells(report: Environment, software: Axes, *, exact: bool) -> Iterator[tuple[str, Axes]]:
    on_cpu = {axis: value for axis, value in software.items() if axis not in builds.VENDOR_NAMES}
    whose = "The reporter's cell." if exact else "The nearest to the reporter's cell."
    base = on_cpu
    if _on_gpu(report):
        base = {**software, "gpus": str(report.gpus or 1)}
        demands = {"driver": (report.driver or "").partition(".")[0], "gpu": report.arch or model_of(report.gpu or "")}
        yield whose, {**base, **{axis: value for axis, value in demands.items() if value}}
        yield "The same on any driver and GPU model, as are the cells below.", base
        yield "On the CPU.", on_cpu
        yield "One GPU.", {**base, "gpus": "1"}
    else:
        yield whose, base
        if software != on_cpu or report.gpu:
            yield "On a GPU.", {**software, "gpus": "1"}
    if "torch" in base:
        yield from _other_releases(base)
        yield from _other_builds(base)


def _other_releases(base: Axes) -> Iterator[tuple[str, Axes]]:
    minor = parts(base["torch"])[:2]
    newest_patches = list({parts(release)[:2]: release for release in usable_releases()}.values())
    older = [release for release in reversed(newest_patches) if parts(release)[:2] < minor]
    newer = [release for release in newest_patches if parts(release)[:2] > minor]
    for title, releases in (("An older torch", older), ("A newer torch", newer)):
        if releases:
            axes, reasons = installable({**base, "torch": releases[0]})
            yield f"{title}{'; more changes with it, since ' + listed(reasons) if reasons else ''}.", axes


def _other_builds(base: Axes) -> Iterator[tuple[str, Axes]]:
    torch = base["torch"]
    for axis in ("cuda", "rocm", "python"):
        if axis in base:
            offered = pythons(torch) if axis == "python" else builds.builds_of(torch, axis) or []
            if others := [one for one in reversed(offered) if parts(one)[:2] != parts(base[axis])[:2]]:
                yield f"Another {axis_name(axis)}.", {**base, axis: closest(base[axis], others)}


def _comment(text: str, indent: str) -> list[str]:
    margin = f"{indent}# "
    return textwrap.wrap(plain(text), 110, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
