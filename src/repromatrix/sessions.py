"""nox sessions for a matrix file: `repromatrix.sessions.register("matrix.yaml")` in a noxfile."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from repromatrix.errors import UserError
from repromatrix.matrix.cell import Cell

if TYPE_CHECKING:
    import nox

__all__ = ["register"]

_NOX_CALL = "REPROMATRIX_NOX_CALL"
_NOX_ASKED = "REPROMATRIX_NOX_ASKED"


def register(matrix: str | os.PathLike[str] = "matrix.yaml") -> None:
    """Adds the sessions `matrix`, `cell(<id>)`, `images` and `publish`. A relative path starts beside the noxfile."""
    import nox

    from repromatrix.matrix.file.load import load_matrix
    from repromatrix.results.store import new_run_id

    path = Path(matrix)
    where = [] if path == Path("matrix.yaml") else ["-m", str(path)]
    os.environ.setdefault(_NOX_CALL, new_run_id())  # `nox -j` imports the noxfile again in each child
    os.environ.setdefault(_NOX_ASKED, " ".join(_named_cells(sys.argv)))

    @nox.session(name="matrix", python=False)
    def run_matrix(session: nox.Session) -> None:
        """Run the repros on every cell that this host can offer, and print the table."""
        code = _invoke(["run", *where, *session.posargs])
        if code:
            raise SystemExit(code)  # session.error would make every code 1

    @nox.session(python=False, default=False)
    def images(session: nox.Session) -> None:
        """Build the base image; `-- cuda` or `-- rocm` builds that one."""
        if _invoke(["images", *where, *session.posargs]):
            session.error("the image was not built")

    @nox.session(python=False, default=False)
    def publish(session: nox.Session) -> None:
        """Write the last run as a static site, in site/ or in `-- -o DIR`."""
        code = _invoke(["report", "--format", "html", "-o", "site", *session.posargs])
        if code:
            raise SystemExit(code)

    try:
        cells = load_matrix(path).cells
    except UserError as error:
        _register_complaint(error)
    else:
        _register_cells(cells, where)


def _register_cells(cells: Sequence[Cell], where: list[str]) -> None:
    import nox

    @nox.session(python=False, default=False, allow_parallel=True)
    @nox.parametrize("cell_id", [nox.param(cell.id, id=cell.id, tags=[_tag(cell)]) for cell in cells])
    def cell(session: nox.Session, cell_id: str) -> None:
        """Run the repros on this cell."""
        from repromatrix.cli.run import SHARED_RUN

        if _was_mistaken_for_another(cell_id):
            session.skip("not selected")
        os.environ[SHARED_RUN] = os.environ[_NOX_CALL]
        try:
            code = _invoke(["run", *where, "--cells", cell_id, *session.posargs])
        finally:
            del os.environ[SHARED_RUN]
        if code in (2, 130):
            raise SystemExit(code)
        if code:  # not a skip, even when nothing was measured: nox takes skips for success
            session.error("nothing was measured" if code == 5 else "a failure that is not known, or an error")


def _register_complaint(error: UserError) -> None:
    import nox

    @nox.session(python=False, default=False, tags=["cpu", "cuda", "rocm"])
    def cell(session: nox.Session) -> None:
        """The matrix cannot be read; run this to see why."""
        print(f"repromatrix: {error}", file=sys.stderr)
        raise SystemExit(error.exit_code)


def _invoke(arguments: list[str]) -> int:
    from repromatrix.cli import invoke

    return invoke(arguments)


def _tag(cell: Cell) -> str:
    if not cell.gpus:
        return "cpu"
    return (
        "rocm" if cell.get("rocm") or (not cell.get("cuda") and (cell.get("gpu") or "").startswith("gfx")) else "cuda"
    )


def _was_mistaken_for_another(cell_id: str) -> bool:
    """nox compares names that parse as Python as Python, so asking for cell(a-2.10) also gets cell(a-2.1)."""
    name = f"cell({cell_id})"
    return any(
        name not in asked and _parsed(name) in map(_parsed, asked)
        for asked in (os.environ[_NOX_ASKED].split(), _named_cells(sys.argv))  # they differ in a child of `nox -j`
    )


def _named_cells(arguments: Sequence[str]) -> list[str]:
    return [word for word in arguments if word.startswith("cell(")]


def _parsed(name: str) -> str:
    try:
        return ast.dump(ast.parse(name))
    except SyntaxError:
        return name
