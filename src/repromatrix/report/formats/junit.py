"""A run as JUnit XML: a suite for each cell and stack.

JUnit reads a case with no child as a pass, so everything else gets one. As with pytest's xfail, a known failure is
`skipped`: a CI server then fails the build exactly when `run` does.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, indent, tostring

from repromatrix.incell.wire import Outcome
from repromatrix.report.grid import SIMULATED, UNFINISHED, Column, Grid
from repromatrix.report.headings import declared_in_words
from repromatrix.report.marks import LEGEND, State, mark_of
from repromatrix.report.notes import cell_warnings, log_excerpt
from repromatrix.results.records import CellRecord, Result, Run, Status
from repromatrix.util.text import printable

LOG_LINES = 50
# Each count that a suite carries, and the elements that it counts.
COUNTS = {
    "tests": "testcase",
    "failures": "testcase/failure",
    "errors": "testcase/error",
    "skipped": "testcase/skipped",
}


def render(run: Run) -> str:
    totals: Counter[str] = Counter()
    suites = []
    for suite in _suites(Grid(run)):
        for name, path in COUNTS.items():
            number = len(suite.findall(path))
            suite.set(name, str(number))
            totals[name] += number
        indent(suite)
        suites.append(tostring(suite, encoding="unicode"))

    attributes = " ".join(f'{name}="{totals[name]}"' for name in COUNTS)
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        f'<testsuites name="{_suite_name(run, "repromatrix")}" {attributes}>',
        *suites,
        "</testsuites>",
    ]
    return "\n".join(lines) + "\n"


def _suites(grid: Grid) -> Iterator[Element]:
    run = grid.run
    columns = {(column.cell.id, column.cell.stack): column for column in grid.columns}
    stack_counts = Counter(cell.id for cell in run.cells)
    for cell in run.cells:
        name = _suite_name(run, cell.id)
        if cell.stack and stack_counts[cell.id] > 1:
            name += f"@{cell.stack}"
        yield _cell_suite(grid, name, cell, columns.get((cell.id, cell.stack)))

    problems = []
    if run.finished is None:
        problems.append(UNFINISHED)
    if not grid.measured:
        problems.append("Nothing was measured.")
    if problems:
        yield _run_suite(run, problems)


def _suite_name(run: Run, name: str) -> str:
    return f"SIMULATED {name}" if run.header.simulated else name


def _run_suite(run: Run, problems: list[str]) -> Element:
    """Return a suite that fails the build for what is wrong with the run as a whole."""
    name = _suite_name(run, "repromatrix")
    case = _element("testcase", classname=name, name="run")
    case.append(_element("error", message=" ".join(problems)))
    suite = _element("testsuite", name=name)
    suite.append(case)
    return suite


def _cell_suite(grid: Grid, name: str, cell: CellRecord, column: Column | None) -> Element:
    results = []
    if column:
        results = sorted(column.results.values(), key=lambda result: result.repro)
    seconds = sum(result.seconds for result in results)
    timestamp = grid.run.header.started.removesuffix("Z")

    suite = _element("testsuite", name=name, time=f"{seconds:.3f}", timestamp=timestamp)
    suite.append(_properties(grid, cell, column))
    for result in results:
        suite.append(_result_case(grid, name, result))
    if cell.status == Status.ERROR or not results:
        suite.append(_cell_case(grid, name, cell))
    return suite


def _properties(grid: Grid, cell: CellRecord, column: Column | None) -> Element:
    facts = {
        "simulated": SIMULATED if grid.run.header.simulated else "",
        "observed": column.heading if column else "",
        "declared": declared_in_words(cell),
        "warnings": "; ".join(cell_warnings(cell)),
    }
    properties = _element("properties")
    for name, value in facts.items():
        if value:
            properties.append(_element("property", name=name, value=value))
    return properties


def _cell_case(grid: Grid, suite_name: str, cell: CellRecord) -> Element:
    """Return a case that stands for a cell which is an error, or has no results."""
    if cell.status == Status.ERROR:
        child = _element("error", message=cell.reason or "")
        child.text = _evidence(grid, cell.log, grid.rerun(cell.id))
    else:
        reason = cell.reason or "no repro ran"
        child = _element("skipped", message=f"not run: {reason}")
    case = _element("testcase", classname=suite_name, name="cell")
    case.append(child)
    return case


def _result_case(grid: Grid, suite_name: str, result: Result) -> Element:
    case = _element("testcase", classname=suite_name, name=result.repro, time=f"{result.seconds:.3f}")
    mark = mark_of(result)
    if result.is_new:
        case.append(_failure(grid, result))
    elif mark.state is State.KNOWN:
        message = f"{mark.word} ({result.known}): {result.message}"
        case.append(_element("skipped", type=mark.state, message=message))
    elif result.outcome != Outcome.PASS:
        case.append(_element("skipped", type=result.outcome, message=f"{mark.word}: {result.message}"))
    elif mark.state is State.NO_GPU:
        case.append(_remark(LEGEND[State.NO_GPU].meaning))
    elif result.not_reproduced:
        case.append(_remark(f"did not reproduce {result.not_reproduced}"))
    return case


def _failure(grid: Grid, result: Result) -> Element:
    tag = "error" if result.outcome == Outcome.ERROR else "failure"
    message = result.message
    if result.looks_like:
        message += f" (looks like {result.looks_like})"
    failure = _element(tag, type=result.outcome, message=message)
    failure.text = _evidence(grid, result.log, grid.rerun(result.cell, result.repro))
    return failure


def _remark(text: str) -> Element:
    """Return a child that qualifies a pass, and leaves it a pass."""
    remark = _element("system-out")
    remark.text = printable(text)
    return remark


def _evidence(grid: Grid, log: str | None, command: str) -> str:
    excerpt = log_excerpt(grid.run, log, LOG_LINES)
    return f"{excerpt}\n\nrerun: {printable(command)}".lstrip("\n")


def _element(tag: str, **attributes: str) -> Element:
    """Return an element whose attributes hold only characters that XML allows."""
    return Element(tag, {name: printable(value) for name, value in attributes.items()})
