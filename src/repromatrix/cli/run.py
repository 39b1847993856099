"""`repromatrix run`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import click

from repromatrix.cli.next_command import compare_hint, next_command
from repromatrix.cli.options import (
    backend_option,
    blocks_for,
    cells_option,
    format_option,
    given,
    hold_until_exit,
    interpreter_option,
    matrix_option,
    print_document,
    require_linux,
    rerun_arguments,
    results_option,
    torch_option,
)
from repromatrix.errors import ExitCode, InputError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.file.default import existing_matrix
from repromatrix.matrix.settings import Isolation
from repromatrix.results.records import Run
from repromatrix.results.store import now, read_run, readable_runs, run_folders
from repromatrix.run.options import RunOptions
from repromatrix.run.selection import Failures, Selection, failures_of
from repromatrix.util.files import write_atomically
from repromatrix.util.text import listed

if TYPE_CHECKING:
    from repromatrix.fleet.slurm.dispatch import Dispatcher
    from repromatrix.run.inputs import Inputs

SHARED_RUN = "REPROMATRIX_SHARED_RUN"  # private: how the cell sessions of one nox call find their run


@click.command("run")
@click.argument("repros", metavar="[REPRO]...", nargs=-1)
@click.option("--tests", "suites", multiple=True, metavar="PATH", help="A pytest suite. Repeat it to add more.")
@click.option("-k", "keyword", metavar="EXPR", help="Only the tests and scripts that match, as in pytest.")
@click.option("-x", "stops_at_failure", is_flag=True, help="Stop each cell at its first new failure.")
@click.option("--failed", is_flag=True, help="Only what failed in the last run, on the cells where it did.")
@click.option("--pytest-args", metavar="TEXT", help="Arguments for pytest, in place of the matrix file's.")
@matrix_option
@cells_option
@torch_option
@interpreter_option
@backend_option
@click.option("--isolation", metavar="|".join(Isolation), help="How repros are kept apart.")
@click.option("--timeout", metavar="SECONDS", help="For one repro.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), help="Repros at once on this host.  [default: its cores, up to 8]"
)
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each repro N times.")
@click.option("--strict", is_flag=True, help="A selected cell or repro that did not run fails the run.")
@click.option("--resume", is_flag=True, help="Run only what the last run lacks.")
@click.option("--slurm", is_flag=True, help="Submit each cell as a Slurm job, and wait for them.")
@click.option("--slurm-job", hidden=True, help="Private: this is such a job, of that run.")
@results_option
@format_option("table", "json")
def command(
    repros: tuple[str, ...],
    suites: tuple[str, ...],
    keyword: str | None,
    stops_at_failure: bool,
    failed: bool,
    matrix_file: Path | None,
    selectors: tuple[str, ...],
    torches: tuple[str, ...],
    interpreters: tuple[str, ...],
    jobs: int | None,
    repeat: int,
    strict: bool,
    resume: bool,
    slurm: bool,
    slurm_job: str | None,
    results: Path,
    output_format: str,
    **settings: str | None,
) -> int:
    """Run the repros on the cells, print the table, and write compatibility.md in the results folder.

    A REPRO is a file, a folder or a pytest node id. With none, the matrix's `repros` and `tests` are run.
    """
    from repromatrix.run.engine import Engine
    from repromatrix.run.inputs import read_inputs

    if slurm:
        require_linux("Slurm's jobs can be started only from Linux")
    shared_run = os.environ.get(SHARED_RUN)
    last_run = None
    failures = None
    if failed:
        last_run, earlier_runs = _runs_so_far(results, besides=slurm_job or shared_run)
        failures = failures_of(chain([last_run], earlier_runs))
        if not failures:
            click.echo(f"repromatrix: nothing failed in the last run, {last_run.header.run}, so nothing ran.", err=True)
            return ExitCode.NOTHING_MEASURED
        suites = suites or _suites_of(last_run)
    selection = Selection(keyword, stops_at_failure, failures)
    flags = given(**settings, tests=",".join(suites) or None)

    blocks = blocks_for(torches, interpreters)
    if last_run and last_run.header.rerun and blocks is None and existing_matrix(matrix_file) is None:
        raise InputError(f"there is no matrix.yaml to give the last run's cells. {_try_its_arguments(last_run)}")
    inputs = read_inputs(matrix_file, flags, blocks=blocks, repros=repros, selection=selection)
    cells = select_cells(inputs.matrix.cells, selectors)
    options = RunOptions(
        results,
        selected=_where_it_failed(cells, failures, last_run) if failures and last_run else cells,
        repeat=repeat,
        jobs=jobs,
        resume=resume,
        rerun=rerun_arguments(matrix_file, torches, interpreters, flags | given(repeat=repeat if repeat > 1 else None)),
        run_id=slurm_job or shared_run,
    )

    engine: Engine | Dispatcher
    if slurm:
        job_arguments = _job_arguments(options, selection, repros)
        options = replace(options, rerun=[*options.rerun, "--slurm"])
        engine = _slurm_dispatcher(inputs, options, job_arguments)
    else:
        engine = Engine(inputs, options, on_compute_node=bool(slurm_job))
    try:
        with engine:
            if not slurm_job:
                hold_until_exit(engine.read().folder)
            engine.run_planned()
    except KeyboardInterrupt:
        click.echo("repromatrix: interrupted. What had finished is stored; go on with --resume.", err=True)
        return ExitCode.INTERRUPTED
    if slurm_job:  # its state in Slurm says only whether it came to its end
        return ExitCode.OK

    run = engine.read()
    if run.finished and not run.lacks_tests and all(cell.selected for cell in run.cells):
        _write_compatibility_table(run, results)
    if shared_run:
        run = _own_part(run, options)
    _print(run, options, output_format)
    return run.exit_code(strict=strict)


def _runs_so_far(results: Path, besides: str | None) -> tuple[Run, Iterator[Run]]:
    """Return the last run, and those before it, newest first. `besides` is the one that this process is to join."""
    folders = [folder for folder in run_folders(results) if folder.name != besides]
    if not folders:
        raise InputError(f"--failed needs an earlier run, and there is none in {results}.")
    return read_run(folders[-1]), readable_runs(reversed(folders[:-1]))


def _suites_of(run: Run) -> tuple[str, ...]:
    """Return the run's own --tests, without which its failures would run again as repros."""
    return tuple(value for flag, value in pairwise(run.header.rerun) if flag == "--tests")


def _where_it_failed(cells: Sequence[Cell], failures: Failures, last_run: Run) -> list[Cell]:
    failing = [cell for cell in cells if cell.id in failures]
    if not failing:
        advice = _try_its_arguments(last_run)
        raise InputError(f"the last run failed only on other cells: {listed(list(failures))}. {advice}")
    return failing


def _try_its_arguments(last_run: Run) -> str:
    command = shlex.join(["repromatrix", "run", "--failed", *last_run.header.rerun])
    return f"Try `{command}`."


def _job_arguments(options: RunOptions, selection: Selection, repros: Sequence[str]) -> list[str]:
    arguments = [*options.rerun, *selection.as_flags(), f"--results={options.results}"]
    if options.resume:
        arguments.append("--resume")
    return [*arguments, "--", *repros]


def _slurm_dispatcher(inputs: Inputs, options: RunOptions, job_arguments: Sequence[str]) -> Dispatcher:
    from repromatrix.fleet.slurm.commands import require_slurm
    from repromatrix.fleet.slurm.dispatch import Dispatcher

    require_slurm()
    return Dispatcher(inputs, options, job_arguments)


def _write_compatibility_table(run: Run, results: Path) -> None:
    from repromatrix.report.formats import markdown

    write_atomically(results / "compatibility.md", markdown.render(run))


def _own_part(run: Run, options: RunOptions) -> Run:
    """Return this nox session's part of a shared run, which is over even while the others go on."""
    own_ids = {cell.id for cell in options.selected}
    return replace(
        run,
        cells=[cell for cell in run.cells if cell.id in own_ids],
        results=[result for result in run.results if result.cell in own_ids],
        finished=run.finished or now(),
    )


def _print(run: Run, options: RunOptions, output_format: str) -> None:
    from repromatrix.report.formats import json_, terminal

    if output_format == "json":
        print_document(json_.render(run))
        return
    # The stored arguments are masked. The real ones make commands that can be pasted.
    header = replace(run.header, rerun=list(options.rerun))
    terminal.print_run(
        replace(run, header=header), options.results, next_command(run, options), compare_hint(run, options)
    )
