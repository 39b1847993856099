"""A run as JUnit XML: a suite for each cell and stack.

JUnit reads a case with no child as a pass, so everything else gets one. As with pytest's xfail, a known failure is
`skipped`: a CI server then fails the build exactly when `run` does.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from repromatrix.report.grid import SIMULATED, UNFINISHED, Column, Grid
from repromatrix.report.headings import declared_in_words
from repromatrix.report.marks import STATES
from repromatrix.report.notes import cell_warnings
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.results.store import read_log
from repromatrix.util.text import printable, tail

LOG_LINES = 50
TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(run: Run) -> str:
    grid = Grid(run)
    prefix = "SIMULATED " if run.header.simulated else ""
    columns = {(column.cell.id, column.cell.stack): column for column in grid.columns}
    stacks = Counter(cell.id for cell in run.cells)
    suites = []
    for cell in run.cells:
        name = prefix + cell.id + (f"@{cell.stack}" if cell.stack and stacks[cell.id] > 1 else "")
        suites.append(_cell_suite(grid, name, cell, columns.get((cell.id, cell.stack))))
    problems = [UNFINISHED] * (run.finished is None) + ["Nothing was measured."] * (not grid.measured)
    if problems:
        suites.append(suite := _element(None, "testsuite", name=f"{prefix}repromatrix"))
        case = _element(suite, "testcase", classname=f"{prefix}repromatrix", name="run")
        _element(case, "error", message=" ".join(problems))

    totals: Counter[str] = Counter()
    written = []
    for suite in suites:
        counts = {"tests": len(suite.findall("testcase"))}
        counts |= {total: len(suite.findall(f"testcase/{tag}")) for total, tag in TOTALS.items()}
        totals.update(counts)
        suite.attrib |= {total: str(number) for total, number in counts.items()}
        indent(suite)
        written.append(tostring(suite, encoding="unicode"))
    attributes = "".join(f' {total}="{totals[total]}"' for total in ("tests", *TOTALS))
    start = ['<?xml version="1.0" encoding="utf-8"?>', f'<testsuites name="{prefix}repromatrix"{attributes}>']
    return "\n".join([*start, *written, "</testsuites>\n"])


def _cell_suite(grid: Grid, name: str, cell: CellRecord, column: Column | None) -> Element:
    results = sorted(column.results.values(), key=lambda result: result.repro) if column else []
    seconds = f"{sum(result.seconds for result in results):.3f}"
    suite = _element(None, "testsuite", name=name, time=seconds, timestamp=grid.run.header.started.removesuffix("Z"))
    facts = {
        "simulated": SIMULATED if grid.run.header.simulated else "",
        "observed": column.heading if column else "",
        "declared": declared_in_words(cell),
        "warnings": "; ".join(cell_warnings(cell)),
    }
    _properties(suite, facts)
    for result in results:
        _case(grid, suite, result)
    if cell.status == "error" or not results:
        case = _element(suite, "testcase", classname=name, name="cell")
        if cell.status == "error":
            _element(case, "error", message=cell.reason or "").text = _evidence(grid, cell.log, grid.rerun(cell.id))
        else:
            _element(case, "skipped", message=f"not run: {cell.reason or 'no repro ran'}")
    return suite


def _case(grid: Grid, suite: Element, result: Result) -> None:
    case = _element(suite, "testcase", classname=suite.attrib["name"], name=result.repro, time=f"{result.seconds:.3f}")
    if result.is_new:
        like = f" (looks like {result.looks_like})" if result.looks_like else ""
        tag = "error" if result.outcome == "error" else "failure"
        verdict = _element(case, tag, type=result.outcome, message=result.message + like)
        verdict.text = _evidence(grid, result.log, grid.rerun(result.cell, result.repro))
    elif result.failed:
        _element(case, "skipped", type="known", message=f"known {result.outcome} ({result.known}): {result.message}")
    elif result.outcome != "pass":
        _element(case, "skipped", type=result.outcome, message=f"{result.outcome.replace('-', ' ')}: {result.message}")
    elif result.used_gpu is False:
        _element(case, "system-out").text = STATES["no-gpu"].meaning
    elif result.not_reproduced:
        _element(case, "system-out").text = printable(f"did not reproduce {result.not_reproduced}")


def _evidence(grid: Grid, log: str | None, command: str) -> str:
    return f"{tail(read_log(grid.run, log) or '', LOG_LINES)}\n\nrerun: {printable(command)}".lstrip("\n")


def _properties(suite: Element, facts: Mapping[str, str]) -> None:
    properties = _element(suite, "properties")
    for name, value in facts.items():
        if value:
            _element(properties, "property", name=name, value=value)


def _element(parent: Element | None, tag: str, **attributes: str) -> Element:
    safe = {name: printable(value) for name, value in attributes.items()}
    return Element(tag, safe) if parent is None else SubElement(parent, tag, safe)
