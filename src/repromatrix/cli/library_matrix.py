"""The matrix file that `init --library` writes: the oldest and the newest versions that a library admits."""

from __future__ import annotations

import json

from repromatrix.errors import InputError
from repromatrix.matrix.axes.torch import LATEST
from repromatrix.matrix.library import Library
from repromatrix.stack import builds
from repromatrix.util.versions import sort_key

OLDEST_UNLESS_DECLARED = "2.0.1"  # for a library that sets no lower bound, which seldom means torch 1.4
_A_FUTURE_RELEASE = "999.0"

TEMPLATE = """\
# Runs this library's tests on the oldest and the newest torch and Python that it admits.
# `repromatrix plan` lists the cells, and `repromatrix run` runs them.
install: {install}
tests: {tests}
matrix:
{blocks}
  # On a machine with a GPU:
  # - {{torch: {newest}, gpus: 1}}
"""


def matrix_text(library: Library) -> str:
    pythons_by_torch = _admitted_versions(library)
    if not pythons_by_torch:
        raise InputError("the project admits no known release of torch on any Python. Check its bounds.")
    oldest, *_ = pythons_by_torch
    *_, newest = pythons_by_torch
    oldest_python = pythons_by_torch[oldest][0]
    newest_python = pythons_by_torch[newest][-1]

    blocks = [_block(oldest, oldest_python)]
    if unbounded := _without_lower_bound(library):
        blocks[0] += f"  # no lower bound on {' or '.join(unbounded)} was found: write yours"
    if library.admits(_A_FUTURE_RELEASE, newest_python):
        newest = LATEST
    if (newest, newest_python) != (oldest, oldest_python):
        blocks.append(_block(newest, newest_python))
    return TEMPLATE.format(
        install=json.dumps(library.install, ensure_ascii=False),
        tests=json.dumps(library.tests, ensure_ascii=False),
        blocks="\n".join(blocks),
        newest=newest,
    )


def _block(torch: str, python: str) -> str:
    return f'  - {{torch: {torch}, python: "{python}"}}'


def _admitted_versions(library: Library) -> dict[str, list[str]]:
    """Return the Pythons that the library admits with each release of torch. Both are oldest first."""
    admitted = {}
    for torch in builds.releases():
        if pythons := [python for python in builds.runnable_pythons(torch) if library.admits(torch, python)]:
            admitted[torch] = sorted(pythons, key=sort_key)
    if _has_lower_bound(library):
        return admitted
    floor = sort_key(OLDEST_UNLESS_DECLARED)
    return {torch: pythons for torch, pythons in admitted.items() if sort_key(torch) >= floor} or admitted


def _without_lower_bound(library: Library) -> list[str]:
    is_bounded = {"torch": _has_lower_bound(library), "Python": "0.1" not in library.pythons}
    return [name for name in is_bounded if not is_bounded[name]]


def _has_lower_bound(library: Library) -> bool:
    return any("0.1" not in need.specifier for need in library.torch)
