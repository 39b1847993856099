"""What an exit code cannot show: whether the cells agree in their output, values, time or memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from repromatrix.incell.wire import By, Outcome
from repromatrix.results.records import Result, Run
from repromatrix.results.samples.questions import Question
from repromatrix.triage.compare.comparison import Comparison, Entry, Likeness
from repromatrix.triage.compare.sides import Side

ResultIndex = dict[tuple[str, str | None, str], Result]  # by cell, stack and repro


def questions_for(
    run: Run, by: By, cells: Sequence[str], baseline: str | None, repros: Iterable[str]
) -> list[Question]:
    """The default baseline is the first of the cells on which something passed."""
    with_a_pass = {result.cell for result in run.results if result.outcome is Outcome.PASS}
    baseline = baseline or next((cell for cell in cells if cell in with_a_pass), cells[0])
    return [Question(by, baseline, repro, cells) for repro in dict.fromkeys(repros)]


def answer(run: Run, questions: Iterable[Question]) -> list[Comparison]:
    results: ResultIndex = {(result.cell, result.stack, result.repro): result for result in run.results}
    return [_compare(run, results, question) for question in questions]


def _compare(run: Run, results: ResultIndex, question: Question) -> Comparison:
    sides = []
    for cell in run.cells:
        if cell.id in question.cells:
            whole_file = results.get((cell.id, cell.stack, question.repro.partition("::")[0]))
            result = results.get((cell.id, cell.stack, question.repro))
            # A file that failed to import has one result for all its tests.
            if result is None and whole_file and not whole_file.passes:
                result = whole_file
            sides.append(Side(run, cell, result, question.by))

    candidates = [side for side in sides if side.cell.id == question.baseline]
    baseline = next((side for side in candidates if not side.obstacle), candidates[0])
    entries = [Entry(side.cell, side.against(baseline), len(side.samples)) for side in sides]
    pairs = sorted(zip(sides, entries, strict=True), key=lambda pair: pair[0] is not baseline)
    return Comparison(question.repro, question.by, entries, pairs[0][1], _groups(pairs), run.header.started)


def _groups(baseline_first: Sequence[tuple[Side, Entry]]) -> list[list[Entry]]:
    baseline, _ = baseline_first[0]

    def agrees(side: Side, entry: Entry, first: Side) -> bool:
        judgement = entry.judgement if first is baseline else side.against(first)
        return judgement.agrees

    groups: list[tuple[Side, list[Entry]]] = []
    for side, entry in baseline_first:
        if entry.judgement.verdict is Likeness.UNCLEAR:
            continue
        members = next((members for first, members in groups if agrees(side, entry, first)), None)
        if members is None:
            groups.append((side, [entry]))
        else:
            members.append(entry)
    return [members for _, members in groups]
