"""nox sessions for a matrix file: `repromatrix.sessions.register("matrix.yaml")` in a noxfile."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from repromatrix.errors import ExitCode, UserError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.default import DEFAULT_MATRIX
from repromatrix.util import log as verbose_log

if TYPE_CHECKING:
    import nox

__all__ = ["register"]

# `nox -j` imports the noxfile again in each child. These variables tell the children about the call that made them.
_NOX_RUN_ID = "REPROMATRIX_NOX_CALL"
_NOX_NAMED_CELLS = "REPROMATRIX_NOX_ASKED"


def register(matrix: str | os.PathLike[str] = "matrix.yaml") -> None:
    """Add the sessions `matrix`, `cell(<id>)`, `images` and `publish`. A relative path starts beside the noxfile."""
    from repromatrix.matrix.file.load import load_matrix
    from repromatrix.results.store import new_run_id

    path = Path(matrix)
    matrix_arguments = [] if path == DEFAULT_MATRIX else ["-m", str(path)]
    os.environ.setdefault(_NOX_RUN_ID, new_run_id())
    os.environ.setdefault(_NOX_NAMED_CELLS, " ".join(_named_cells(sys.argv)))

    _register_commands(matrix_arguments)
    try:
        with verbose_log.for_one_command():
            cells = load_matrix(path).cells
    except UserError as error:
        _register_complaint(error)
    else:
        _register_cells(cells, matrix_arguments)


def _register_commands(matrix_arguments: list[str]) -> None:
    import nox

    @nox.session(python=False)
    def matrix(session: nox.Session) -> None:
        """Run the repros on every cell that this host can offer, and print the table."""
        _exit_unless_ok(_invoke(["run", *matrix_arguments, *session.posargs]))

    @nox.session(python=False, default=False)
    def images(session: nox.Session) -> None:
        """Build the base image; `-- cuda` or `-- rocm` builds that one."""
        if _invoke(["images", *matrix_arguments, *session.posargs]) != ExitCode.OK:
            session.error("the image was not built")

    @nox.session(python=False, default=False)
    def publish(session: nox.Session) -> None:
        """Write the last run as a static site, in site/ or in `-- -o DIR`."""
        _exit_unless_ok(_invoke(["report", "--format", "html", "-o", "site", *session.posargs]))


def _register_cells(cells: Sequence[Cell], matrix_arguments: list[str]) -> None:
    import nox

    parameters = [nox.param(cell.id, id=cell.id, tags=[_tag(cell)]) for cell in cells]

    @nox.session(python=False, default=False, allow_parallel=True)
    @nox.parametrize("cell_id", parameters)
    def cell(session: nox.Session, cell_id: str) -> None:
        """Run the repros on this cell."""
        if _was_mistaken_for_another(cell_id):
            session.skip("not selected")
        exit_code = _invoke_in_shared_run(["run", *matrix_arguments, "--cells", cell_id, *session.posargs])
        if exit_code in (ExitCode.BAD_INPUT, ExitCode.INTERRUPTED):
            raise SystemExit(exit_code)
        if exit_code == ExitCode.NOTHING_MEASURED:
            session.error("nothing was measured")  # not a skip, which nox takes for success
        if exit_code != ExitCode.OK:
            session.error("a failure that is not known, or an error")


def _register_complaint(error: UserError) -> None:
    import nox

    @nox.session(python=False, default=False, tags=["cpu", "cuda", "rocm"])
    def cell(session: nox.Session) -> None:
        """The matrix cannot be read; run this to see why."""
        print(f"repromatrix: {error}", file=sys.stderr)
        raise SystemExit(int(error.exit_code))


def _invoke(arguments: list[str]) -> int:
    from repromatrix.cli import invoke

    return invoke(arguments)


def _invoke_in_shared_run(arguments: list[str]) -> int:
    from repromatrix.cli.run import SHARED_RUN

    os.environ[SHARED_RUN] = os.environ[_NOX_RUN_ID]
    try:
        return _invoke(arguments)
    finally:
        del os.environ[SHARED_RUN]


def _exit_unless_ok(exit_code: int) -> None:
    if exit_code != ExitCode.OK:
        raise SystemExit(exit_code)  # session.error would make every code 1


def _tag(cell: Cell) -> str:
    if not cell.gpus:
        return "cpu"
    if cell.get("cuda"):
        return "cuda"
    model = cell.get("gpu") or ""
    if cell.get("rocm") or model.startswith("gfx"):
        return "rocm"
    return "cuda"


def _was_mistaken_for_another(cell_id: str) -> bool:
    """nox compares names that parse as Python as Python, so asking for cell(a-2.10) also gets cell(a-2.1)."""
    name = f"cell({cell_id})"
    named_by_the_user = os.environ[_NOX_NAMED_CELLS].split()
    named_for_this_process = _named_cells(sys.argv)  # they differ in a child of `nox -j`
    for named in (named_by_the_user, named_for_this_process):
        if name not in named and _as_nox_compares(name) in map(_as_nox_compares, named):
            return True
    return False


def _named_cells(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if argument.startswith("cell(")]


def _as_nox_compares(name: str) -> str:
    try:
        return ast.dump(ast.parse(name))
    except SyntaxError:
        return name
