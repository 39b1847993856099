"""Everything that a run is given, read and checked before any costly work."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.installs import Installs, read_installs
from repromatrix.envs.project.metadata import REQUIRES_TORCH
from repromatrix.envs.project.oldest import OldestTorch
from repromatrix.envs.uv import Uv
from repromatrix.errors import InputError
from repromatrix.incell.wire import By
from repromatrix.matrix.axes.torch import OLDEST
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.default import DEFAULT_MATRIX, existing_matrix
from repromatrix.matrix.file.load import Matrix, load_matrix, load_settings, matrix_from_blocks
from repromatrix.matrix.library import is_library
from repromatrix.matrix.settings import Isolation, Settings
from repromatrix.repros.discover import Target, discover, locate_suites
from repromatrix.repros.repro import Repro
from repromatrix.results.known_issues import KnownIssues, load_known_issues
from repromatrix.results.masking import Mask
from repromatrix.run.secrets import secrets_of
from repromatrix.run.selection import EVERYTHING, Selection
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
    selection: Selection = field(default_factory=Selection)
    own_pytest_args: Sequence[str] | None = None  # the matrix file's, if a flag or a variable has replaced them
    # For each block's own `install`: that and the whole file's together.
    block_installs: Mapping[tuple[str, ...], Installs] = field(default_factory=dict)
    compared_by: By | None = None  # under `compare`

    def isolated_by(self, isolation: Isolation) -> Inputs:
        settings = replace(self.settings, isolation=isolation)
        return replace(self, matrix=replace(self.matrix, settings=settings))

    def to_compare(self, by: By) -> Inputs:
        """Each sample is a new interpreter. Forks share a hash seed and an address layout, and so hide what varies."""
        return replace(self.isolated_by(Isolation.FRESH), compared_by=by)

    def for_cell(self, cell: Cell) -> Inputs:
        """Return the inputs with what the cell's block adds."""
        block = cell.block
        if not block.install and not block.pytest_args:
            return self
        settings = replace(self.settings, pytest_args=self.settings.pytest_args + block.pytest_args)
        own_pytest_args = None if self.own_pytest_args is None else [*self.own_pytest_args, *block.pytest_args]
        return replace(
            self,
            matrix=replace(self.matrix, settings=settings),
            installs=self.installs_for(cell),
            own_pytest_args=own_pytest_args,
        )

    def installs_for(self, cell: Cell) -> Installs:
        return self.block_installs.get(cell.block.install, self.installs)

    @property
    def settings(self) -> Settings:
        return self.matrix.settings

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self.matrix.root

    @property
    def pytest_args(self) -> list[str]:
        keyword = ["-k", self.selection.keyword] if self.selection.keyword else []
        return [*self.settings.pytest_args, *keyword]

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
    selection: Selection | None = None,
) -> Inputs:
    """Read the matrix, the known issues and the repros. `blocks` and `repros` replace the file's own."""
    matrix = _read_matrix(matrix_file, flags, blocks)
    add_mask(Mask(secrets_of(matrix.settings, matrix.cells), {}).secrets)
    matrix = with_oldest_settled(matrix)
    log.debug("%s from %s, in %s", count(len(matrix.cells), "cell"), matrix.file or "the command line", matrix.root)

    known_issues = load_known_issues(matrix.root / "known-issues.yaml")
    installs = _read_installs(matrix)
    block_installs = _read_block_installs(matrix)
    selection = selection or Selection()
    own_settings = _own_settings(matrix, flags)
    chosen = _chosen_targets(matrix, repros, selection, has_tests_flag="tests" in flags, required=needs_repros)
    left_out = []
    if selection.narrows:
        left_out = _left_out([], [*chosen, *_listed_targets(matrix, own_settings)]) or [EVERYTHING]
    elif matrix.file and (repros or own_settings.tests != matrix.settings.tests):
        left_out = _left_out(chosen, _listed_targets(matrix, own_settings))
    own_pytest_args = None
    if own_settings.pytest_args != matrix.settings.pytest_args and not selection.narrows:
        own_pytest_args = own_settings.pytest_args
    log.debug(
        "%s, and %s", count(len(_likely_repros(chosen)), "repro"), count(len(known_issues.entries), "known issue")
    )
    return Inputs(matrix, known_issues, chosen, installs, left_out, selection, own_pytest_args, block_installs)


def _read_matrix(file: Path | None, flags: Mapping[str, str], blocks: Sequence[Mapping[str, object]] | None) -> Matrix:
    if blocks is None:
        return load_matrix(file or DEFAULT_MATRIX, flags)
    file = existing_matrix(file)
    root = file.parent.resolve() if file else Path.cwd()
    matrix = matrix_from_blocks(blocks, root, flags)
    return replace(matrix, settings=load_settings(file, flags), file=file)


def with_oldest_settled(matrix: Matrix) -> Matrix:
    """Return the matrix with a release in each cell that has `torch: oldest`."""
    in_use = {cell.block.install for cell in matrix.cells if cell.get("torch") == OLDEST}
    if not in_use:
        return matrix
    uv = Uv(Cache(cache_folder(matrix.settings), threading.Event()))
    installs_by_block = {(): _read_installs(matrix), **_read_block_installs(matrix)}
    oldest = {}
    for entries in in_use:
        installs = installs_by_block[entries]
        may_require_torch = installs.projects or any(map(REQUIRES_TORCH.match, installs.requirements))
        if not may_require_torch and is_library(matrix.root):  # its tests may import it from where it lies
            projects = read_installs(["."], matrix.root, [cache_folder(matrix.settings)]).projects
            installs = replace(installs, projects=projects)
        oldest[entries] = OldestTorch(installs, uv)
    cells = [oldest[cell.block.install].settle(cell) if cell.get("torch") == OLDEST else cell for cell in matrix.cells]
    return replace(matrix, cells=cells)


def _read_installs(matrix: Matrix) -> Installs:
    try:
        return read_installs(matrix.settings.install, matrix.root, [cache_folder(matrix.settings)])
    except InputError as error:
        raise _at_setting(error, matrix, "install") from None


def _read_block_installs(matrix: Matrix) -> dict[tuple[str, ...], Installs]:
    by_entries = {}
    for entries in dict.fromkeys(cell.block.install for cell in matrix.cells if cell.block.install):
        settings = replace(matrix.settings, install=matrix.settings.install + entries)
        try:
            by_entries[entries] = _read_installs(replace(matrix, settings=settings, lines={}))
        except InputError as error:
            raise InputError(error.cause, file=error.file or matrix.file, line=error.line) from None
    return by_entries


def _own_settings(matrix: Matrix, flags: Mapping[str, str]) -> Settings:
    """Return the settings as they would be if no flag or variable chose among the tests."""
    other_flags = {name: value for name, value in flags.items() if name not in ("tests", "pytest_args")}
    choosing = ("REPROMATRIX_TESTS", "REPROMATRIX_PYTEST_ARGS")
    environ = {name: value for name, value in os.environ.items() if name not in choosing}
    if len(other_flags) == len(flags) and len(environ) == len(os.environ):
        return matrix.settings
    try:
        return load_settings(matrix.file, other_flags, environ)
    except InputError:  # it needs a variable that is not set
        return replace(matrix.settings, pytest_args=())


def _chosen_targets(
    matrix: Matrix, named: Sequence[str], selection: Selection, *, has_tests_flag: bool, required: bool
) -> list[Target]:
    """Return what the command line names, or else the matrix file. A path in a suite stays a suite."""
    settings = matrix.settings
    root = matrix.root
    start = Path.cwd() if has_tests_flag else root
    try:
        suites = locate_suites(settings.tests, root, start)
    except InputError as error:
        if has_tests_flag or (required and not named):
            raise _at_setting(error, matrix, "tests") from None
        return discover(named, root, Path.cwd())

    if named:
        targets = discover(named, root, Path.cwd(), suites)
        if has_tests_flag and not any(target.is_suite for target in targets):
            targets += discover(settings.tests, root, start, suites)
        return targets

    targets = discover(settings.tests, root, start, suites)
    try:
        targets += discover(settings.repros, root, root)
    except InputError as error:
        if required and selection.failures is None:
            raise _at_setting(error, matrix, "repros") from None
    return targets + _unlisted_failures(selection, targets, root)


def _unlisted_failures(selection: Selection, listed: Sequence[Target], root: Path) -> list[Target]:
    """Return what failed in a run that named its own repros."""
    files: set[str] = set()
    for cell in selection.failures or ():
        files |= selection.failed_files(cell)
    unlisted = []
    for file in sorted(files - {EVERYTHING}):
        path = Path(os.path.normpath(root / file))
        if path.exists() and not any(path.is_relative_to(target.path) for target in listed):
            unlisted.append(file)
    return discover(unlisted, root, root)


def _listed_targets(matrix: Matrix, settings: Settings) -> list[Target]:
    """Return those of the matrix file's repros and suites that exist."""
    if matrix.file is None:
        return []
    root = matrix.root
    targets = []
    with suppress(InputError):
        targets += discover(settings.repros, root, root)
    with suppress(InputError):
        targets += discover(settings.tests, root, root, locate_suites(settings.tests, root, root))
    return targets


def _likely_repros(targets: Sequence[Target]) -> list[Repro]:
    repros: dict[str, Repro] = {}
    for target in targets:
        for repro in target.likely_repros():
            if repro.id not in repros or not repro.cases:
                repros[repro.id] = repro
    return list(repros.values())


def _left_out(chosen: Sequence[Target], listed: Sequence[Target]) -> list[str]:
    """Return the listed files that were not chosen whole. A suite's folder stands for those that only pytest knows."""
    chosen_whole = {repro.id for repro in _likely_repros(chosen) if not repro.cases}
    left_out = [repro.id for repro in _likely_repros(listed) if repro.id not in chosen_whole]
    for suite in listed:
        is_chosen = any(suite.path.is_relative_to(target.path) for target in chosen)
        if suite.is_suite and suite.is_folder and not is_chosen:
            left_out.append(suite.id)
    return list(dict.fromkeys(left_out))


def _at_setting(error: InputError, matrix: Matrix, setting: str) -> InputError:
    """Return the error with the file and line of the setting that caused it."""
    if error.file or setting not in matrix.lines:
        return error
    return InputError(error.cause, file=matrix.file, line=matrix.lines[setting])
