from xml.etree import ElementTree

import pytest
from support.made_up_runs import broken, cell, not_run, result, run

from repromatrix.report.grid import Grid
from repromatrix.report.site.badge import Colour, render

CPU = cell(torch="2.5.1")
GPU = cell(torch="2.5.1", cuda="12.4")
PASS = result(CPU, "a")


@pytest.mark.parametrize(
    ("made", "colour", "message"),
    [
        (run([CPU], [PASS]), Colour.GREEN, "1 passed, 1 of 1 cell measured"),
        (run([CPU, not_run("x", "no GPU")], [PASS]), Colour.GREY, "1 of 2 cells measured"),
        (run([CPU], [PASS, result(CPU, "b", "not-run")]), Colour.GREY, "1 not run"),
        (run([CPU], [PASS, result(CPU, "b", "skip")]), Colour.GREY, "1 skipped"),
        (run([CPU], [result(CPU, "a", "skip")]), Colour.GREY, "nothing measured"),
        (run([CPU], [PASS], finished=False), Colour.GREY, "unfinished"),
        (run([GPU], [result(GPU, "a", used_gpu=False)]), Colour.GREY, "without the GPU"),
        (run([CPU], [result(CPU, "a", "fail", known="x")]), Colour.AMBER, "1 known failure"),
        (run([CPU], [PASS, result(CPU, "b", "error")]), Colour.RED, "1 error"),
        (run([CPU, broken("x", "no")], [PASS]), Colour.RED, "1 cell error"),
    ],
)
def test_the_badge_is_green_only_when_everything_passed(made, colour, message):
    svg = ElementTree.fromstring(render(Grid(made)))
    background = svg.findall(".//{*}rect")[-1]
    assert background.get("fill") == colour
    assert message in svg.find("{*}title").text
