"""What `compare` was asked of a run. The answers are worked out from the samples whenever they are shown."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.incell.wire import By
from repromatrix.util.files import write_atomically

_FILE = "compared.json"


@dataclass(frozen=True)
class Question:
    by: By
    baseline: str  # a cell's id
    repro: str
    cells: Sequence[str]


def has_questions(run_folder: Path) -> bool:
    return (run_folder / _FILE).is_file()


def read_questions(run_folder: Path | None) -> list[Question]:
    if run_folder is None or not has_questions(run_folder):
        return []
    try:
        stored = json.loads((run_folder / _FILE).read_bytes())
        return [Question(By(entry["by"]), entry["baseline"], entry["repro"], entry["cells"]) for entry in stored]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"this run is damaged: {_FILE} cannot be read ({error})", file=run_folder) from error


def add_questions(run_folder: Path, questions: Iterable[Question]) -> None:
    """A question replaces an earlier one about the same repro, by the same thing."""
    newest = {(question.repro, question.by): question for question in [*read_questions(run_folder), *questions]}
    if newest:
        write_atomically(run_folder / _FILE, json.dumps([asdict(question) for question in newest.values()]) + "\n")


def joined(questions: Iterable[Question]) -> list[Question]:
    """Return one question for each repro and aspect, about the cells of all who asked it."""
    first: dict[tuple[str, By], Question] = {}
    for question in questions:
        earlier = first.get((question.repro, question.by), question)
        cells = list(dict.fromkeys([*earlier.cells, *question.cells]))
        first[question.repro, question.by] = Question(question.by, earlier.baseline, question.repro, cells)
    return list(first.values())
