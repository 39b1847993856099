"""The comparisons that belong with a run, when it is shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from repromatrix.results.records import Run
from repromatrix.results.samples.questions import has_questions, read_questions
from repromatrix.results.store import readable_runs, run_folders
from repromatrix.triage.compare import answer
from repromatrix.triage.compare.comparison import Comparison


def own_comparisons(run: Run) -> list[Comparison]:
    return answer(run, read_questions(run.folder))


def comparisons_around(run: Run) -> list[Comparison]:
    """Return the newest of each repro and aspect, from this run and the runs of `compare` before and after it.

    Each names its own stacks and date. One of a source that this run knows otherwise is left out.
    """
    sources = {result.file: result.source for result in run.results}
    newest = {}
    for other in _runs_around(run):
        edited = {result.file for result in other.results if sources.get(result.file, result.source) != result.source}
        for question in read_questions(other.folder):
            if other is run or question.repro.partition("::")[0] not in edited:
                newest[question.repro, question.by] = (other, question)
    return [comparison for other, question in newest.values() for comparison in answer(other, [question])]


def _runs_around(run: Run) -> list[Run]:
    """Oldest first. They reach as far as the next whole run of another command, in each direction."""
    if run.folder is None:
        return []
    folders = run_folders(run.folder.parent.parent)
    if run.folder not in folders:
        return [run]
    place = folders.index(run.folder)
    earlier = list(_up_to_a_whole_run(folders[:place][::-1]))
    return [*earlier[::-1], run, *_up_to_a_whole_run(folders[place + 1 :])]


def _up_to_a_whole_run(folders: Sequence[Path]) -> Iterator[Run]:
    farthest = max((place for place, folder in enumerate(folders) if has_questions(folder)), default=-1)
    for run in readable_runs(folders[: farthest + 1]):
        assert run.folder
        if not has_questions(run.folder) and not run.header.partial:
            return
        if not run.header.simulated:
            yield run
