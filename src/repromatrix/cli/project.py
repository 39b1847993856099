"""Reads and checks all of a command's input, before any costly work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.cli.options import DEFAULT_MATRIX, existing_matrix
from repromatrix.envs.cache import cache_folder
from repromatrix.envs.installs import read_installs
from repromatrix.errors import InputError
from repromatrix.matrix.file.load import Matrix, load_matrix, load_settings, matrix_from_blocks
from repromatrix.repros.discover import Repro, discover
from repromatrix.results.known_issues import load_known_issues
from repromatrix.run.inputs import Project


def open_project(
    matrix_file: Path | None,
    flags: Mapping[str, str],
    *,
    blocks: Sequence[Mapping[str, object]] | None = None,
    repros: Sequence[str] = (),
    needs_repros: bool = True,
) -> Project:
    """`blocks` stand in for the file's cells, and `repros` for its repros."""
    matrix = _matrix(matrix_file, flags, blocks)
    known = load_known_issues(matrix.root / "known-issues.yaml")
    try:
        installs = read_installs(matrix.settings.install, matrix.root, [cache_folder(matrix.settings)])
    except InputError as error:
        raise _at_setting(error, matrix, "install") from None
    if not repros:
        return Project(matrix, known, _listed_repros(matrix, required=needs_repros), installs)
    found = discover(repros, matrix.root, Path.cwd())
    listed = _listed_repros(matrix, required=False) if matrix.file else []
    whole = {repro.id for repro in found if not repro.cases}
    return Project(matrix, known, found, installs, narrowed=any(repro.id not in whole for repro in listed))


def _matrix(file: Path | None, flags: Mapping[str, str], blocks: Sequence[Mapping[str, object]] | None) -> Matrix:
    if blocks is None:
        return load_matrix(file or DEFAULT_MATRIX, flags)
    file = existing_matrix(file)
    root = file.parent.resolve() if file else Path.cwd()
    return replace(matrix_from_blocks(blocks, root, flags), settings=load_settings(file, flags), file=file)


def _listed_repros(matrix: Matrix, *, required: bool) -> list[Repro]:
    try:
        return discover(matrix.settings.repros, matrix.root, matrix.root)
    except InputError as error:
        if required:
            raise _at_setting(error, matrix, "repros") from None
        return []


def _at_setting(error: InputError, matrix: Matrix, setting: str) -> InputError:
    if error.file or setting not in matrix.lines:
        return error
    return InputError(error.cause, file=matrix.file, line=matrix.lines[setting])
