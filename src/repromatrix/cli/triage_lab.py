"""Runs a stranger's program on the stacks that `triage` asks for, and keeps it from the host."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.cli.comparing import sample
from repromatrix.envs.installs import Installs
from repromatrix.errors import InputError, UserError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.load import Matrix, load_settings
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Settings
from repromatrix.repros.discover import discover
from repromatrix.results.known_issues import load_known_issues
from repromatrix.results.records import RunKind
from repromatrix.results.samples import read_samples
from repromatrix.results.store import read_log
from repromatrix.run.engine import Engine
from repromatrix.run.inputs import Inputs
from repromatrix.run.options import RunOptions
from repromatrix.triage.issue.symptoms.base import Seen, Symptom
from repromatrix.util.system import layout

REPRO = "repro.py"
MOST_MEMORY = 8 * 2**30
# Any other setting in the user's variables could hand the program a secret, a folder or a network.
_SETTINGS_FROM_VARIABLES = ("TORCH_INDEX", "PULL", "CACHE", "CACHE_LIMIT", "MEMORY", "TIMEOUT", "SIMULATED")


def confined_settings(flags: Mapping[str, str], symptom: Symptom) -> Settings:
    allowed = {f"REPROMATRIX_{name}" for name in _SETTINGS_FROM_VARIABLES}
    environ = {
        name: value for name, value in os.environ.items() if name in allowed or not name.startswith("REPROMATRIX_")
    }
    settings = load_settings(None, flags, environ)
    half_of_the_host = layout.memory_bytes() // 2
    return replace(
        settings,
        repros=(REPRO,),
        backend="docker" if settings.backend == "auto" else settings.backend,
        wheels_only=True,
        memory=settings.memory or min(MOST_MEMORY, half_of_the_host),
        timeout=symptom.timeout if symptom.timeout and "timeout" not in flags else settings.timeout,
    )


class Lab:
    """The program's project is an empty folder, so its container sees none of the user's files."""

    def __init__(self, code: str, symptom: Symptom, settings: Settings, scratch: Path) -> None:
        self._symptom = symptom
        self._settings = settings
        self._root = scratch / "project"
        self._options = RunOptions(scratch / "results", RunKind.BISECT, jobs=1)
        self._root.mkdir()
        (self._root / REPRO).write_text(code, encoding="utf-8")

    def require_a_place_to_run(self) -> None:
        with self._engine(()) as engine:
            obstacle = engine.why_not_here(make_cell({"cuda": "cpu"}))
        if obstacle:
            raise InputError(
                f"an issue's code runs only in a container, and there is none: {obstacle.rstrip('.')}. "
                "If you have read the code and trust it, add --backend local."
            )

    def run(self, cells: Sequence[Cell], install: Sequence[str]) -> list[Seen]:
        with self._engine(install) as engine:
            sample(engine, self._symptom.by, cells, rounds=self._symptom.rounds)
        run = engine.read()
        records = {record.id: record for record in run.cells}
        every_seen = []
        for cell in cells:
            results = [result for result in run.results if result.cell == cell.id]
            log = "\n".join(read_log(run, result.log) or "" for result in results)
            samples = [each for result in results for each in read_samples(run, result)]
            every_seen.append(Seen(records[cell.id], results, log, samples))
        return every_seen

    def releases(self, package: str, python: str | None) -> list[str]:
        with self._engine(()) as engine:
            try:
                return engine.releases(package, make_cell({"cuda": "cpu"}), python)
            except UserError as error:
                engine.progress.say(str(error))
                return []

    def _engine(self, install: Sequence[str]) -> Engine:
        inputs = Inputs(
            matrix=Matrix([], replace(self._settings, install=tuple(install)), self._root),
            known_issues=load_known_issues(self._root / "known-issues.yaml"),
            targets=discover([REPRO], self._root, self._root),
            installs=Installs(requirements=list(install), projects=[]),
        )
        return Engine(inputs.to_compare(self._symptom.by), self._options)


def matrix_text(settings: Settings, install: Sequence[str], cells: Sequence[Mapping[str, str]]) -> str:
    """Return a matrix file that runs the program as `triage` did."""
    lines = [
        f"# {REPRO} and the packages are from a stranger's text. The first two settings keep them off this host.",
        f"backend: {settings.backend}",
        "wheels-only: true",
        f"repros: [{REPRO}]",
        f"timeout: {settings.timeout:g}",
        f"memory: {(settings.memory or MOST_MEMORY) // 2**20}M",
    ]
    if install:
        lines.append(f"install: {json.dumps(list(install))}")
    lines += [
        "matrix:",
        *(f"  - {json.dumps(dict(axes) or {'cuda': 'cpu'})}" for axes in cells or [{"torch": "latest"}]),
    ]
    return "\n".join(lines) + "\n"
