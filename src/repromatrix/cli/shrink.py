"""`repromatrix shrink`."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from repromatrix.cli.options import backend_option, by_option, given, matrix_option
from repromatrix.errors import ExitCode, InputError
from repromatrix.incell.wire import MEASURED_BY, By
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import one_cell
from repromatrix.matrix.file.default import existing_matrix
from repromatrix.matrix.file.load import load_matrix
from repromatrix.matrix.file.setting_readers import seconds_in
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Isolation
from repromatrix.repros.header import header_of
from repromatrix.repros.repro import Repro
from repromatrix.results.records import RunKind
from repromatrix.triage.shrink import Shrinker, normalised
from repromatrix.util.files import write_atomically
from repromatrix.util.text import count
from repromatrix.util.versions import MOVING, parts

if TYPE_CHECKING:
    from repromatrix.cli.shrink_trials import Goal, Trials
    from repromatrix.run.inputs import Inputs
    from repromatrix.run.progress import Progress

ROUNDS_AT_FIRST = 12  # if they are quick, to catch a flaky repro
MOST_CONFIRMATIONS = 6


@click.command("shrink")
@click.argument("repro")
@click.option("--bad", required=True, metavar="CELL", help="Where it fails: a torch version or a cell's id.")
@click.option("--good", metavar="CELL", help="Where it must go on passing. This keeps it from drifting to another bug.")
@by_option(help="Keep a difference in this, as `compare` sees it, in place of a failure. Needs --good.")
@click.option("--budget", default="5m", show_default=True, metavar="TIME", help="When to stop, and write the best.")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path, dir_okay=False), help="The file to write."
)
@matrix_option
@backend_option
@click.option("--timeout", metavar="SECONDS", help="For one run of the repro.")
def command(
    repro: str,
    bad: str,
    good: str | None,
    by: By | None,
    budget: str,
    output: Path,
    matrix_file: Path | None,
    **settings: str | None,
) -> ExitCode:
    """Cut REPRO down, while it fails in the same way on one cell and passes on the other."""
    from repromatrix.run.inputs import read_inputs

    if by and not good:
        raise InputError("--by compares two cells. Name the other with --good.")
    deadline = time.monotonic() + seconds_in(budget, "--budget")
    flags = given(**settings)
    cells = [_cell_for(name, flag, matrix_file, flags) for name, flag in ((bad, "--bad"), (good, "--good")) if name]
    if len({cell.id for cell in cells}) < len(cells):
        raise InputError("--bad and --good are the same cell.")
    inputs = read_inputs(matrix_file, flags, blocks=[{"cuda": "cpu"}], repros=[repro])
    original = _only_file(inputs)
    if output.exists() and output.samefile(original.path):
        raise InputError("shrink never overwrites its input. Give -o another name.", file=output)
    output.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="repromatrix-shrink-") as scratch:
        task = _Task(_in_a_project(inputs, Path(scratch)), cells, by, Path(scratch, "results"), original)
        with task.trials(Isolation.FRESH) as (trials, _):  # forks share a hash seed, which hides much that is flaky
            trials.find_goal(normalised(original.text), ROUNDS_AT_FIRST)
        goal, shrinker, is_interrupted = _search(task, deadline)
        best = _best_confirmed(task, goal, shrinker.accepted)
    write_atomically(output, f"{task.header}{best}\n")
    click.echo(_summary(task, best, shrinker, output))
    return ExitCode.INTERRUPTED if is_interrupted else ExitCode.OK


@dataclass(frozen=True)
class _Task:
    inputs: Inputs
    cells: Sequence[Cell]  # the bad one first
    by: By | None
    results: Path
    original: Repro

    @property
    def header(self) -> str:
        return header_of(self.original.text)

    @contextlib.contextmanager
    def trials(self, isolation: Isolation) -> Iterator[tuple[Trials, Progress]]:
        from repromatrix.cli.shrink_trials import Trials
        from repromatrix.run.engine import Engine
        from repromatrix.run.options import RunOptions

        inputs = replace(self.inputs.isolated_by(isolation), compared_by=self.by)
        with Engine(inputs, RunOptions(self.results, RunKind.BISECT, jobs=1)) as engine:
            engine.progress.announces_outcomes = False
            with engine.opened(self.cells) as open_cells:
                yield Trials(engine.read(), open_cells, self.by, self.header), engine.progress


def _cell_for(name: str, flag: str, matrix_file: Path | None, flags: dict[str, str]) -> Cell:
    """A version stands for the matrix's only cell with that torch, or else for a CPU cell."""
    from repromatrix.run.inputs import with_oldest_settled

    file = existing_matrix(matrix_file)
    cells = with_oldest_settled(load_matrix(file, flags)).cells if file else []
    if any(cell.id == name for cell in cells):
        return one_cell(cells, name, flag)
    if parts(name) or name in MOVING:
        with_that_torch = [cell for cell in cells if cell.get("torch") == name]
        return with_that_torch[0] if len(with_that_torch) == 1 else make_cell({"torch": name})
    if not file:
        raise InputError(f"{flag} {name!r} is no version of torch, and there is no matrix.yaml to have such a cell.")
    return one_cell(cells, name, flag)


def _only_file(inputs: Inputs) -> Repro:
    (target,) = inputs.targets
    if target.is_folder:
        raise InputError("shrink takes one file, or one test in it.", file=target.id)
    (repro,) = target.files
    try:
        normalised(repro.text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"it is not valid Python: {error}", file=repro.id) from error
    return repro


def _in_a_project(inputs: Inputs, scratch: Path) -> Inputs:
    """Candidates are written into a cell's copy of the project, so a file outside that gets a project of its own."""
    (target,) = inputs.targets
    (repro,) = target.files
    if not repro.path.parent.resolve().is_relative_to(inputs.root.resolve()):
        root = scratch / "project"
        root.mkdir()
        repro = replace(repro, id=repro.path.name, path=Path(shutil.copy(repro.path, root)))
        inputs = replace(inputs, matrix=replace(inputs.matrix, root=root))
    target = replace(target, id=repro.id, path=repro.path, files=[repro], is_suite=False)
    return replace(inputs, targets=[target])


def _search(task: _Task, deadline: float) -> tuple[Goal, Shrinker, bool]:
    """Also return whether it was interrupted."""
    start = normalised(task.original.text)
    is_measured = task.by in MEASURED_BY  # a fork's time and memory are not a new process's
    shrinker = None
    try:
        with task.trials(Isolation.FRESH if is_measured else Isolation.FORK) as (trials, progress):
            goal = trials.find_goal(start, 0 if is_measured else ROUNDS_AT_FIRST)
            progress.say(f"Keeping this: {goal.description}")

            def holds(candidate: str) -> bool:
                assert shrinker
                still_holds = trials.holds(goal, candidate)
                stage = f"{count(_lines(candidate if still_holds else shrinker.accepted[-1]), 'line')} left"
                progress.stage(f"{stage}, after {shrinker.tries:,} tries")
                if still_holds and _lines(candidate) < _lines(shrinker.accepted[-1]):
                    progress.say(stage)
                return still_holds

            shrinker = Shrinker(start, holds, kept_lines=goal.checks_in(start))
            shrinker.run(deadline - time.monotonic())
    except KeyboardInterrupt:
        if shrinker is None:
            raise
        return goal, shrinker, True
    return goal, shrinker, False


def _best_confirmed(task: _Task, goal: Goal, accepted: Sequence[str]) -> str:
    """Go back through the accepted candidates, in ever longer steps, until one holds in fresh processes."""
    click.echo("Confirming, in fresh processes.", err=True)
    places = [max(0, len(accepted) - 2**step) for step in range(MOST_CONFIRMATIONS)]
    with task.trials(Isolation.FRESH) as (trials, _):
        for place in dict.fromkeys([*places, 0]):
            if trials.holds(replace(goal, timeout=None), accepted[place]):
                return accepted[place]
    raise InputError(
        "it is flaky: in fresh processes, it does not always do what it did in forks. Nothing was written."
    )


def _lines(text: str) -> int:
    return sum(bool(line.strip()) for line in text.splitlines())


def _summary(task: _Task, best: str, shrinker: Shrinker, output: Path) -> str:
    bad, *good = (cell.id for cell in task.cells)
    if task.by:
        claim = f"its {task.by} still differs between {bad} and {good[0]}"
    else:
        claim = f"it still fails in the same way on {bad}" + "".join(f", and passes on {cell}" for cell in good)
    sizes = f"{_lines(task.original.text)} to {count(_lines(task.header + best), 'line')}"
    sentences = [f"Wrote {output}: from {sizes}. In fresh processes, {claim}."]
    if not shrinker.is_finished:
        sentences.append("The search was cut short; shrink that file to go on.")
    if not good:
        sentences.append("Without --good, check that it still fails for the same reason.")
    return " ".join(sentences)
