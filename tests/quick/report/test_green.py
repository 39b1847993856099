"""Nothing is green over what was not run."""

from dataclasses import replace

import pytest
from support.made_up_runs import cell, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.errors import ExitCode
from repromatrix.report.formats import markdown, terminal
from repromatrix.report.grid import Grid
from repromatrix.report.site import badge
from repromatrix.results.records import Absence

OLD = cell(torch="2.3.1")
NEW = cell(torch="2.9.1")
PASSES = [result(OLD, "a.py"), result(NEW, "a.py"), result(OLD, "b.py")]
COMPLETE = [*PASSES, result(NEW, "b.py")]
INCOMPLETE = {
    "no record": run([OLD, NEW], PASSES),
    "recorded": run([OLD, NEW], [*PASSES, result(NEW, "b.py", "not-run", "the GPU was lost")]),
    "deselected": run([OLD, NEW], [*PASSES, result(NEW, "b.py", "not-run", Absence.NOT_SELECTED)]),
    "unfinished": run([OLD, NEW], COMPLETE, finished=False),
    "cell not run": run([OLD, NEW, not_run("gpu", "needs a GPU")], COMPLETE),
    "cell not selected": run([OLD, NEW, not_run("gpu", Absence.NOT_SELECTED)], COMPLETE),
}


def has_green_badge(made):
    return badge.Colour.GREEN in badge.render(Grid(made))


def has_green_closing_line(made):
    return terminal.STATE_STYLES[terminal.State.PASS] in terminal._closing_style(Grid(made))


def test_a_complete_run_is_green():
    made = run([OLD, NEW], COMPLETE)
    assert has_green_badge(made)
    assert has_green_closing_line(made)


@pytest.mark.parametrize("cause", INCOMPLETE)
def test_an_incomplete_run_is_not_green(cause):
    assert not has_green_badge(INCOMPLETE[cause])
    assert not has_green_closing_line(INCOMPLETE[cause])


def test_a_run_of_only_some_repros_has_no_green_badge():
    assert not has_green_badge(run([OLD, NEW], COMPLETE, left_out=["c.py"]))


@pytest.mark.parametrize("render", [terminal.render, markdown.render])
def test_the_closing_line_counts_an_empty_place(render):
    assert "3 passed, 1 not run." in render(INCOMPLETE["no record"])


@pytest.mark.parametrize(("cause", "code"), [("recorded", ExitCode.FAILED), ("deselected", ExitCode.OK)])
def test_strict_fails_on_a_result_that_was_selected_and_not_run(cause, code):
    assert INCOMPLETE[cause].exit_code(strict=True) == code
    assert INCOMPLETE[cause].exit_code() == ExitCode.OK


def test_an_allowed_failure_is_not_green_but_fails_neither_run_nor_diff(tmp_path):
    def stored(allows_failure, results):
        return store(run([OLD, replace(NEW, allows_failure=allows_failure)], results), tmp_path)

    failing = [*PASSES, result(NEW, "b.py", "fail")]
    before = stored(False, COMPLETE)
    allowed = stored(True, failing)
    binding = stored(False, failing)

    assert not has_green_badge(allowed)
    assert not has_green_closing_line(allowed)
    for made, code in ((allowed, ExitCode.OK), (binding, ExitCode.FAILED)):
        assert made.exit_code() == code
        assert invoke(["diff", str(before.folder), str(made.folder)]) == code
