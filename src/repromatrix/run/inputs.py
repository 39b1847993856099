"""Everything that a run is given, read and checked before any costly work."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repromatrix.envs.cache import cache_folder
from repromatrix.envs.installs import Installs, read_installs
from repromatrix.errors import InputError
from repromatrix.matrix.file.default import DEFAULT_MATRIX, existing_matrix
from repromatrix.matrix.file.load import Matrix, load_matrix, load_settings, matrix_from_blocks
from repromatrix.matrix.settings import Settings
from repromatrix.repros.discover import Repro, discover, support_digest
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
    repros: list[Repro]
    installs: Installs = field(default_factory=lambda: Installs([], []))
    narrowed: bool = False  # the repros are only some of the matrix file's

    @property
    def settings(self) -> Settings:
        return self.matrix.settings

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self.matrix.root

    @property
    def has_tests(self) -> bool:
        return any(repro.shape.has_tests for repro in self.repros)

    def support_digest(self) -> str:
        return support_digest(self.repros, self.root, self.settings.pytest_args)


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
        narrowed = _leaves_some_out(chosen, matrix)
    else:
        chosen = _listed_repros(matrix, required=needs_repros)
        narrowed = False
    log.debug("%s, and %s", count(len(chosen), "repro"), count(len(known_issues.entries), "known issue"))
    return Inputs(matrix, known_issues, chosen, installs, narrowed)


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


def _listed_repros(matrix: Matrix, *, required: bool) -> list[Repro]:
    try:
        return discover(matrix.settings.repros, matrix.root, matrix.root)
    except InputError as error:
        if required:
            raise _at_setting(error, matrix, "repros") from None
        return []


def _leaves_some_out(chosen: Sequence[Repro], matrix: Matrix) -> bool:
    """Whether the matrix file lists a repro that was not chosen, or of which only some tests were."""
    if matrix.file is None:
        return False
    chosen_whole = {repro.id for repro in chosen if not repro.cases}
    return any(repro.id not in chosen_whole for repro in _listed_repros(matrix, required=False))


def _at_setting(error: InputError, matrix: Matrix, setting: str) -> InputError:
    """Return the error with the file and line of the setting that caused it."""
    if error.file or setting not in matrix.lines:
        return error
    return InputError(error.cause, file=matrix.file, line=matrix.lines[setting])
