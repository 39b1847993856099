"""Everything that a run is given, read and checked before any costly work."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from repromatrix.envs.cache import cache_folder
from repromatrix.envs.installs import Installs, read_installs
from repromatrix.errors import InputError
from repromatrix.matrix.file.default import DEFAULT_MATRIX, existing_matrix
from repromatrix.matrix.file.load import Matrix, load_matrix, load_settings, matrix_from_blocks
from repromatrix.matrix.settings import Settings
from repromatrix.repros.discover import Target, discover
from repromatrix.repros.repro import Repro
from repromatrix.results.known_issues import KnownIssues, load_known_issues
from repromatrix.results.masking import Mask
from repromatrix.run.secrets import secrets_of
from repromatrix.util.log import add_mask
from repromatrix.util.text import count

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    matrix: Matrix
    known_issues: KnownIssues
    targets: list[Target]
    installs: Installs = field(default_factory=lambda: Installs([], []))
    left_out: Sequence[str] = ()  # the matrix file's repros that were not chosen, or only some of whose tests were

    @property
    def settings(self) -> Settings:
        return self.matrix.settings

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self.matrix.root

    @cached_property
    def repros(self) -> list[Repro]:
        """What the targets seem to hold. In each cell, pytest's configuration may add or drop some."""
        return _likely_repros(self.targets)


def read_inputs(
    matrix_file: Path | None,
    flags: Mapping[str, str],
    *,
    blocks: Sequence[Mapping[str, object]] | None = None,
    repros: Sequence[str] = (),
    needs_repros: bool = True,
) -> Inputs:
    """Read the matrix, the known issues and the repros. `blocks` and `repros` replace the file's own."""
    matrix = _read_matrix(matrix_file, flags, blocks)
    add_mask(Mask(secrets_of(matrix.settings, matrix.cells), {}).secrets)
    log.debug("%s from %s, in %s", count(len(matrix.cells), "cell"), matrix.file or "the command line", matrix.root)

    known_issues = load_known_issues(matrix.root / "known-issues.yaml")
    installs = _read_installs(matrix)
    if repros:
        chosen = discover(repros, matrix.root, Path.cwd())
        left_out = _left_out(chosen, matrix)
    else:
        chosen = _listed_targets(matrix, required=needs_repros)
        left_out = []
    log.debug(
        "%s, and %s", count(len(_likely_repros(chosen)), "repro"), count(len(known_issues.entries), "known issue")
    )
    return Inputs(matrix, known_issues, chosen, installs, left_out)


def _read_matrix(file: Path | None, flags: Mapping[str, str], blocks: Sequence[Mapping[str, object]] | None) -> Matrix:
    if blocks is None:
        return load_matrix(file or DEFAULT_MATRIX, flags)
    file = existing_matrix(file)
    root = file.parent.resolve() if file else Path.cwd()
    matrix = matrix_from_blocks(blocks, root, flags)
    return replace(matrix, settings=load_settings(file, flags), file=file)


def _read_installs(matrix: Matrix) -> Installs:
    try:
        return read_installs(matrix.settings.install, matrix.root, [cache_folder(matrix.settings)])
    except InputError as error:
        raise _at_setting(error, matrix, "install") from None


def _listed_targets(matrix: Matrix, *, required: bool) -> list[Target]:
    try:
        return discover(matrix.settings.repros, matrix.root, matrix.root)
    except InputError as error:
        if required:
            raise _at_setting(error, matrix, "repros") from None
        return []


def _likely_repros(targets: Sequence[Target]) -> list[Repro]:
    repros: dict[str, Repro] = {}
    for target in targets:
        for repro in target.likely_repros():
            if repro.id not in repros or not repro.cases:
                repros[repro.id] = repro
    return list(repros.values())


def _left_out(chosen: Sequence[Target], matrix: Matrix) -> list[str]:
    if matrix.file is None:
        return []
    chosen_whole = {repro.id for repro in _likely_repros(chosen) if not repro.cases}
    listed = _likely_repros(_listed_targets(matrix, required=False))
    return [repro.id for repro in listed if repro.id not in chosen_whole]


def _at_setting(error: InputError, matrix: Matrix, setting: str) -> InputError:
    """Return the error with the file and line of the setting that caused it."""
    if error.file or setting not in matrix.lines:
        return error
    return InputError(error.cause, file=matrix.file, line=matrix.lines[setting])
