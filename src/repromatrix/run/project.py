"""Everything that a run is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from repromatrix.backends.projects import Installs
from repromatrix.matrix.load import Matrix
from repromatrix.results.known import KnownIssues
from repromatrix.run.discover import Repro


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    known: KnownIssues
    repros: list[Repro]
    installs: Installs = field(default_factory=lambda: Installs([], []))
    narrowed: bool = False  # the repros are only some of the matrix file's
