import io
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.report.formats.terminal import print_run, render
from repromatrix.report.formats.terminal_screen import Screen
from repromatrix.results.records import Absence
from repromatrix.util.text import COLOUR_CODE

OLD = cell(torch="2.3.1")
NEW = cell(torch="2.9.1")
ISSUES = {"nan": {"link": "https://example.org/1", "workaround": "Use float32."}}
BOLD_RED = "\x1b[1;31m"


def row(text, start):
    """Return the words of the first line that starts so."""
    lines = [line for line in text.splitlines() if line.startswith(start)]
    return lines[0].split()


def labelled(text, label):
    """Return what follows a label, such as "log", under a note."""
    return re.search(f"^    {label}: (.*)$", text, re.MULTILINE)[1]


def test_three_cells_are_side_by_side_with_files_rolled_up():
    results = [result(OLD, "repro/nan.py", "fail", "AssertionError: NaN", known="nan"), result(NEW, "repro/nan.py")]
    for number in range(3):
        repro = f"repro/test_mv.py::test[{number}]"
        results += [result(OLD, repro), result(NEW, repro)]
    waiting = not_run("torch2.5.1-cu124", "needs driver 525, this host has 580")

    text = render(run([OLD, NEW, waiting], results, known_issues=ISSUES))

    table = text[text.index("\n     torch") :].split()
    assert table[:6] == ["torch", "2.3.1", "2.9.1", "runtime", "CPU", "CPU"]
    assert row(text, "test_mv.py") == ["test_mv.py", "3/3", "pass", "3/3", "pass"]
    assert row(text, "nan.py") == ["nan.py", "known", "fail", "pass"]
    assert "  torch2.5.1-cu124  needs driver 525, this host has 580\n" in text
    assert "fails with torch 2.3.1" in text
    assert "Workaround: Use float32.\n    https://example.org/1" in text
    assert "rerun:" not in text
    assert text.endswith("2 of 3 cells measured: 1 known failure, 7 passed.")


def test_wide_characters_keep_the_columns_in_line():
    text = render(run([NEW], [result(NEW, "abcdef.py"), result(NEW, "中文.py")]))
    assert "abcdef.py  pass\n中文.py    pass\n" in text


@pytest.mark.parametrize(("cells", "files"), [(1, 3), (3, 10), (7, 10), (50, 10), (50, 60)])
def test_only_commands_are_wider_than_80_columns(cells, files):
    text = render(fleet(cells, files, 2, seed=3))
    lines = [line for line in text.splitlines() if "rerun: " not in line]
    assert max(map(len, lines)) <= 80
    assert f"{cells} of {cells} cell" in text


def test_fifty_cells_get_a_line_each():
    text = render(fleet(50, 4, seed=3))
    assert row(text, "  1  2") == ["1", "2", "3", "4", "torch", "runtime", "driver", "GPUs"]
    rows = [line.split() for line in text.splitlines() if ".60.13  " in line]
    assert len(rows) == 50
    assert rows[0] == ["+", "+", "+", "F", "2.3.1", "CUDA", "11.8", "525.60.13", "1"]
    assert rows[-1][:5] == ["k", "+", "+", "+", "2.5.1"]


def test_an_unconfirmed_axis_gets_a_warning():
    vague = cell(declared={"rocm": "6.2.4", "gpus": "1"}, rocm="6.2", unconfirmed=["rocm"])
    text = render(run([vague], [result(vague, "a.py")]))
    assert "rocm 6.2.4 is declared, but unconfirmed" in text


def test_a_new_failure_has_its_log_and_a_command_that_reruns_just_it(tmp_path):
    repro = "repro/test_a.py::test[it's $HOME; *]"
    failure = result(NEW, repro, "crash", "SIGSEGV", looks_like="nan")
    made = run([NEW], [failure], rerun=["-m", "my gpu.yaml"], known_issues=ISSUES)
    stored = store(made, tmp_path, logs={repro: "noise\n" * 500 + "the last words"})

    text = render(stored, tmp_path)

    command = shlex.split(labelled(text, "rerun"))
    assert command == ["repromatrix", "run", repro, "--cells", NEW.id, "-m", "my gpu.yaml"]
    assert Path(labelled(text, "log")).read_text().endswith("the last words")
    assert f"CRASH {repro}" in text
    assert "| the last words" in text
    assert text.count("noise") < 20
    assert "Looks like nan" in text


def test_of_hundreds_of_failures_every_kind_is_shown():
    results = [result(NEW, f"a.py::test[{number}]", "fail", "common") for number in range(300)]
    results.append(result(NEW, "z.py", "fail", "rare"))
    text = render(run([NEW], results))
    assert text.count("rerun:") == 2
    assert "FAIL a.py::test[0], and 299 more like it" in text
    assert "run z.py --cells" in text


def test_twelve_cases_with_one_cause_are_told_once(tmp_path):
    results = []
    for number in range(12):
        repro = f"test_a.py::test[{number}]"
        results += [result(OLD, repro, "fail", f"RuntimeError: size {number} is refused"), result(NEW, repro)]
    logs = {failure.repro: "a line of the traceback\n" * 50 for failure in results}

    text = render(store(run([OLD, NEW], results), tmp_path, logs=logs), tmp_path)

    assert "All 12: test_a.py\n" in text
    assert text.count("rerun:") == 1
    assert len(text.splitlines()) < 35


def test_failures_of_many_kinds_are_counted():
    results = [result(NEW, f"{letter}.py", "fail", letter) for letter in "abcdefghijkl"]
    assert "And 4 more" in render(run([NEW], results))


def test_a_cell_error_is_shown_in_full_and_unselected_cells_are_only_counted(tmp_path):
    unselected = [not_run(f"other{number}", Absence.NOT_SELECTED) for number in range(30)]
    made = run([broken("old-driver", "CUDA error 803", gpus="1"), *unselected], [])

    text = render(store(made, tmp_path, logs={"old-driver": "cuInit failed"}))

    assert "ERROR old-driver" in text
    assert "CUDA error 803\n    | cuInit failed" in text
    assert "30 cells not selected." in text
    assert "other1" not in text
    assert text.endswith("0 of 31 cells measured: 1 cell error, nothing was measured.")


def test_cells_with_one_error_are_told_once():
    text = render(run([broken(name, "CUDA error 803") for name in ("a", "b", "c")], []))
    assert text.count("CUDA error 803") == 1
    assert "The same on b, c" in text


def test_many_cells_that_did_not_run_are_grouped_by_reason():
    cells = [not_run(f"cell{number}", "needs a GPU") for number in range(200)]
    cells.append(not_run("one", "needs an AMD GPU (gfx90a), this host has none"))
    cells.append(not_run("two", "needs 2 AMD GPUs, this host has none"))
    assert render(run(cells, [])).splitlines()[:4] == [
        "Not run: 202 cells",
        "  200 cells  needs a GPU",
        "  one, two  needs an AMD GPU, this host has none",
        "",
    ]


def test_what_qualifies_a_pass_is_printed():
    warned = cell(torch="2.9.1", cuda="12.8", warnings=["two copies of cuBLAS"])
    results = [
        result(warned, "a.py", used_gpu=False),
        result(warned, "b.py", not_reproduced="nan"),
        result(warned, "c.py", "skip", "needs rocm"),
    ]

    text = " ".join(render(run([warned], results)).split())

    assert "a.py pass, no GPU" in text
    assert "Did not reproduce: b.py" in text
    assert "needs rocm: c.py" in text
    assert "two copies of cuBLAS" in text
    assert "fixed" not in text
    assert text.endswith("1 passed, 1 passed without the GPU, 1 skipped.")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_piped_output_is_plain_in_any_encoding(monkeypatch, tmp_path, encoding):
    failure = result(NEW, "é中.py", "fail", "\x1b]0;title\x07\x1b[31m[bold]red\udcff\u202e")
    store(run([NEW], [failure]), tmp_path)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding=encoding))

    assert invoke(["report", "--results", str(tmp_path)]) == 0

    printed = sys.stdout.buffer.getvalue()
    assert b"\x1b" not in printed
    assert rb"\x1b]0;title\x07[bold]red\udcff\u202e" in printed
    assert "é中.py".encode(encoding, "backslashreplace") in printed


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(monkeypatch, capsys, no_color, is_coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)

    print_run(run([NEW], [result(NEW, "a.py", "fail")]), Path("results"))

    assert (BOLD_RED in capsys.readouterr().out) == is_coloured


@pytest.mark.parametrize("cells", [3, 50])
def test_colour_changes_nothing_else_in_the_text(cells):
    made = fleet(cells, 4, 2, seed=3)
    coloured = render(made, screen=Screen(colour=True))
    assert BOLD_RED in coloured
    assert COLOUR_CODE.sub("", coloured) == render(made)
