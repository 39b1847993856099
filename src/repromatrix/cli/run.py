"""`repromatrix run`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from repromatrix.cli.options import cells_option, format_option, matrix_option, require_linux, results_option
from repromatrix.cli.selection import blocks_for, cell_options, given
from repromatrix.results.records import Run
from repromatrix.results.store import now
from repromatrix.util.files import write_atomically

SHARED_RUN = "REPROMATRIX_SHARED_RUN"  # private: how the cell sessions of one nox call find their run


@click.command("run")
@click.argument("repros", metavar="[REPRO]...", nargs=-1)
@matrix_option
@cells_option
@cell_options
@click.option("--isolation", metavar="fork|fresh|xdist", help="How repros are kept apart.")
@click.option("--timeout", metavar="SECONDS", help="For one repro.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), help="Repros at once on this host.  [default: its cores, up to 8]"
)
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each repro N times.")
@click.option("--strict", is_flag=True, help="A selected cell that did not run fails the run.")
@click.option("--resume", is_flag=True, help="Run only what the last run lacks.")
@click.option("--slurm", is_flag=True, help="Submit each cell as a Slurm job, and wait for them.")
@click.option("--slurm-job", hidden=True, help="Private: this is such a job, of that run.")
@results_option
@format_option("table", "json")
def command(
    repros: tuple[str, ...],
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

    A REPRO is a file, a folder or a pytest node id. With none, the matrix's `repros` are run.
    """
    require_linux()
    from repromatrix.cli.project import open_project
    from repromatrix.matrix.conditions.select import select_cells
    from repromatrix.run.engine import Engine

    flags = given(**settings)
    project = open_project(matrix_file, flags, blocks=blocks_for(torches, interpreters), repros=repros)
    selected = select_cells(project.matrix.cells, selectors)
    rerun = _rerun_arguments(
        matrix=[matrix_file], torch=torches, interpreter=interpreters, **{k: [v] for k, v in flags.items()}
    )
    rerun += ["--repeat", str(repeat)] if repeat > 1 else []
    shared_run = os.environ.get(SHARED_RUN)
    options: dict[str, Any] = {"selected": selected, "jobs": jobs, "resume": resume, "run_id": slurm_job or shared_run}
    engine_type: Callable[..., Engine] = Engine
    if slurm:
        from repromatrix.fleet.slurm.dispatch import SlurmEngine
        from repromatrix.fleet.slurm.queue import require_slurm

        require_slurm()
        options["arguments"] = [*rerun, f"--results={results}", *["--resume"] * resume, "--", *repros]
        engine_type, rerun = SlurmEngine, [*rerun, "--slurm"]
    elif slurm_job:
        from repromatrix.fleet.slurm.job import JobEngine

        engine_type = JobEngine
    engine = engine_type(project, results, "run", repeat, rerun=rerun, **options)
    try:
        with engine:
            engine.run_planned()
    except KeyboardInterrupt:
        click.echo("repromatrix: interrupted. What had finished is stored; go on with --resume.", err=True)
        return 130
    if slurm_job:  # its state in Slurm says only whether it came to its end
        return 0
    run = engine.read()
    if run.finished and not project.narrowed and all(cell.selected for cell in run.cells):
        from repromatrix.report.formats import markdown

        write_atomically(results / "compatibility.md", markdown.render(run))
    ours = _only(run, {cell.id for cell in selected}) if shared_run else run
    _print(ours, results, output_format, rerun)
    return ours.exit_code(strict=strict)


def _rerun_arguments(**options: Sequence[object]) -> list[str]:
    flags = {name: "-m" if name == "matrix" else f"--{name}" for name in options}
    return [word for name, values in options.items() for value in values if value for word in (flags[name], str(value))]


def _only(run: Run, ids: set[str]) -> Run:
    """This nox session's part of a shared run, which is over even while the others go on."""
    cells = [cell for cell in run.cells if cell.id in ids]
    results = [result for result in run.results if result.cell in ids]
    return replace(run, cells=cells, results=results, finished=run.finished or now())


def _print(run: Run, results: Path, output_format: str, rerun: list[str]) -> None:
    from repromatrix.report.formats import json_, terminal

    if output_format == "json":
        click.echo(json_.render(run), nl=False)
    else:  # with the real paths, which the stored run lacks, so that its commands can be pasted
        terminal.print_run(replace(run, header=replace(run.header, rerun=rerun)), results)
