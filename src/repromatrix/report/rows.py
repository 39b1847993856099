"""The table's rows: one for each file or, in a large suite, for each folder of files that need no attention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from repromatrix.incell.wire import Outcome
from repromatrix.report.grid import Column, Grid
from repromatrix.report.grouping import group
from repromatrix.report.marks import LEGEND, SEVERITY, SOME_UNMEASURED, Mark, State, roll_up
from repromatrix.results.records import Result
from repromatrix.util.text import count

_UNREMARKABLE = (State.PASS, State.SKIP)


class Row(NamedTuple):
    name: str  # without the folder that all files share
    marks: list[Mark]  # one for each column
    is_path: bool = True  # the name starts with a path, and not with a count


def table_rows(grid: Grid, most: int) -> list[Row]:
    """Return a row for each file. Past `most`, only files that fail or differ keep theirs, and the worst come first."""
    by_file = {file: _file_row(grid, file) for file in grid.files}
    if len(by_file) <= most:
        return list(by_file.values())

    notable = [file for file, row in by_file.items() if fails_or_differs(row.marks)]
    notable.sort(key=lambda file: _worst_severity(by_file[file]), reverse=True)
    spelt_out = {file: by_file[file] for file in notable[:most]}
    others = [file for file in by_file if file not in spelt_out]

    by_folder = group(others, lambda file: _top_folder(grid, file))
    if len(by_folder) > most:
        by_folder = {"": others}
    rolled_up = [_folder_row(grid, folder, files) for folder, files in by_folder.items()]
    return [*spelt_out.values(), *rolled_up]


def key_to(rows: Sequence[Row]) -> str:
    """Return sentences that explain the marks, for only those kinds that the rows hold."""
    marks = marks_in(rows)
    sentences = []
    if any(mark.measured for mark in marks):
        sentences.append("Counts are of measured cases.")
    if any(mark.incomplete for mark in marks):
        sentences.append(f"{SOME_UNMEASURED} Others were not measured.")
    if any(mark.state is State.NO_GPU for mark in marks):
        sentences.append(f'"No GPU": {LEGEND[State.NO_GPU].meaning}.')
    return " ".join(sentences)


def marks_in(rows: Sequence[Row]) -> set[Mark]:
    marks: set[Mark] = set()
    for row in rows:
        marks.update(row.marks)
    return marks


def _file_row(grid: Grid, file: str) -> Row:
    return Row(file.removeprefix(grid.folder), [column.mark(file) for column in grid.columns])


def fails_or_differs(marks: Sequence[Mark]) -> bool:
    states = {mark.state for mark in marks}
    return len(states) > 1 or not states.issubset(_UNREMARKABLE)


def _worst_severity(row: Row) -> int:
    return max(SEVERITY[mark.state] for mark in row.marks)


def _top_folder(grid: Grid, file: str) -> str:
    """Return "nn/" for "tests/nn/conv/test_a.py", and nothing for a file in the shared folder itself."""
    folder, slash, _ = file.removeprefix(grid.folder).partition("/")
    return folder + slash if slash else ""


def _folder_row(grid: Grid, folder: str, files: Sequence[str]) -> Row:
    if len(files) == 1:
        return _file_row(grid, files[0])
    marks = [roll_up(_cases_in(column, files)) for column in grid.columns]
    has_files_elsewhere = not folder or sum(_top_folder(grid, file) == folder for file in grid.files) > len(files)
    amount = count(len(files), "other file" if has_files_elsewhere else "file")
    name = f"{folder} ({amount})" if folder else amount
    return Row(name, marks, is_path=bool(folder))


def _cases_in(column: Column, files: Sequence[str]) -> list[Result]:
    """Return the files' results. A file that has none counts as one case that did not run."""
    cases = []
    for file in files:
        if column.lacks(file):
            cases.append(Result(column.cell.id, "", file, "", Outcome.NOT_RUN))
        cases += column.by_file.get(file, [])
    return cases
