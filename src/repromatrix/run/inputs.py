"""Everything that a run is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from repromatrix.envs.installs import Installs
from repromatrix.matrix.file.load import Matrix
from repromatrix.repros.discover import Repro
from repromatrix.results.known_issues import KnownIssues


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    known: KnownIssues
    repros: list[Repro]
    installs: Installs = field(default_factory=lambda: Installs([], []))
    narrowed: bool = False  # the repros are only some of the matrix file's
