"""For each failing repro: the smallest rule that fits the measured cells, and the way out."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Result, Run
from repromatrix.triage.explain.evidence import Evidence
from repromatrix.triage.explain.explainer import Explainer
from repromatrix.triage.explain.explanation import Explanation, roll_up

__all__ = ["Explanation", "explain", "roll_up"]

log = logging.getLogger(__name__)


def explain(run: Run, cells: Collection[str] | None = None) -> list[Explanation]:
    """Explain each repro that fails.

    With `cells`, explain only the repros that fail there, with those cells' workarounds. Every cell is still evidence.
    """
    results_by_repro = _results_of_failing_repros(run.results, cells)
    if not results_by_repro:
        return []
    _add_clean_imports(results_by_repro, run.results)

    evidence = Evidence(run.cells)
    log.debug("explaining %d failing repros from %d stacks that ran", len(results_by_repro), len(evidence.cells))
    explainer = Explainer(evidence, cells)
    explanations = []
    for repro in sorted(results_by_repro):
        explanation = explainer.explain(repro, results_by_repro[repro])
        if explanation:
            explanations.append(explanation)
    return explanations


def _results_of_failing_repros(results: Sequence[Result], cells: Collection[str] | None) -> dict[str, list[Result]]:
    """Return every measured result of each repro that fails on one of `cells`, or anywhere if that is None."""
    measured: dict[str, list[Result]] = {}
    failing_repros = set()
    for result in results:
        if not result.measured:
            continue
        measured.setdefault(result.repro, []).append(result)
        if result.failed and (cells is None or result.cell in cells):
            failing_repros.add(result.repro)
    return {repro: measured[repro] for repro in failing_repros}


def _add_clean_imports(results_by_repro: dict[str, list[Result]], results: Sequence[Result]) -> None:
    """Give a test file that fails to import a pass on each stack that went on to measure its tests."""
    covered = set()
    for result in results:
        if result.repro in results_by_repro:
            covered.add((result.cell, result.stack, result.repro))

    for result in results:
        file = result.file
        if file not in results_by_repro or not result.measured:
            continue
        file_on_stack = (result.cell, result.stack, file)
        if file_on_stack not in covered:
            covered.add(file_on_stack)
            clean_import = replace(result, repro=file, outcome=Outcome.PASS, message="")
            results_by_repro[file].append(clean_import)
