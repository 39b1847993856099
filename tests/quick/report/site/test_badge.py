from xml.etree import ElementTree

import pytest
from support.made_up_runs import broken, cell, not_run, result, run

from repromatrix.report.grid import Grid
from repromatrix.report.site.badge import Colour, render

CPU = cell(torch="2.5.1")
GPU = cell(torch="2.5.1", cuda="12.4")
NEW = cell(torch="2.9.1")
PASS = result(CPU, "a")


@pytest.mark.parametrize(
    ("made", "colour", "message"),
    [
        (run([CPU], [PASS]), Colour.GREEN, "passes on 2.5.1"),
        (run([CPU, NEW], [PASS, result(NEW, "a")]), Colour.GREEN, "passes on 2.5.1 and 2.9.1"),
        (run([CPU, not_run("x", "no GPU")], [PASS]), Colour.GREY, "passes on 2.5.1 (1 of 2 cells tested)"),
        (run([CPU], [PASS, result(CPU, "b", "not-run")]), Colour.GREY, "not fully tested on 2.5.1"),
        (run([CPU], [PASS, result(CPU, "b", "skip")]), Colour.GREY, "passes on 2.5.1"),
        (run([CPU], [result(CPU, "a", "skip")]), Colour.GREY, "nothing measured"),
        (run([CPU], [PASS], finished=False), Colour.GREY, "not fully tested on 2.5.1"),
        (run([GPU], [result(GPU, "a", used_gpu=False)]), Colour.GREY, "nothing measured"),
        (run([CPU], [result(CPU, "a", "fail", known="x")]), Colour.AMBER, "known issues on 2.5.1"),
        (run([CPU, NEW], [PASS, result(NEW, "a", "crash")]), Colour.RED, "fails on 2.9.1"),
        (run([CPU], [PASS, result(CPU, "b", "error")]), Colour.RED, "errors on 2.5.1"),
        (run([CPU, broken("x", "no")], [PASS]), Colour.RED, "1 cell error"),
    ],
)
def test_the_badge_is_green_only_when_everything_passed(made, colour, message):
    svg = ElementTree.fromstring(render(Grid(made)))
    background = svg.findall(".//{*}rect")[-1]
    assert background.get("fill") == colour
    assert [text.text for text in svg.findall(".//{*}text")] == ["torch", message]
