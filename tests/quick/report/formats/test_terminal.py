import io
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import click
import pytest
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.report.formats import terminal
from repromatrix.report.headings import in_words, observed_axes
from repromatrix.report.marks import roll_up
from repromatrix.results.records import Absence

OLD, NEW = cell(torch="2.3.1"), cell(torch="2.9.1")
GPU = cell(torch="2.9.1", cuda="12.8", driver="580.65.06", gpu="NVIDIA H100")
ISSUES = {"nan": {"link": "https://example.org/1", "workaround": "Use float32."}}


def shown(made, results=None):
    return click.unstyle(terminal.render(made, results))


def flowing(made):
    return " ".join(shown(made).split())


def row(text, start):
    return next(line.split() for line in text.splitlines() if line.startswith(start))


def test_three_cells_are_side_by_side_with_files_rolled_up():
    results = [result(on, f"repro/test_mv.py::test[{n}]") for on in (OLD, NEW) for n in range(3)]
    results += [result(OLD, "repro/nan.py", "fail", "AssertionError: NaN", known="nan"), result(NEW, "repro/nan.py")]
    waiting = not_run("torch2.5.1-cu124", "needs driver 525, this host has 580")
    text = shown(run([OLD, NEW, waiting], results, known_issues=ISSUES))
    assert text.splitlines()[0].split() == ["torch", "2.3.1", "2.9.1"]
    assert row(text, "test_mv.py") == ["test_mv.py", "3/3", "pass", "3/3", "pass"]
    assert row(text, "nan.py") == ["nan.py", "known", "fail", "pass"]
    assert "  torch2.5.1-cu124  needs driver 525, this host has 580\n" in text
    assert "fails with torch 2.3.1" in text
    assert "Workaround: Use float32.\n    https://example.org/1" in text
    assert "rerun:" not in text
    assert text.endswith("2 of 3 cells measured: 1 known failure, 7 passed.")


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        ("pass pass", "2/2 pass"),
        ("pass skip", "1/1 pass*"),
        ("skip skip", "skip"),
        ("pass not-run not-run", "2 not run"),
        ("pass error", "1 ERROR"),
        ("known error", "1 ERROR, 1 known"),
        ("pass known skip", "1/2 known*"),
        ("pass known crash", "2/3 FAIL"),
        ("flaky error not-run", "1/1 FAIL*"),
        ("pass idle", "1/2 no GPU"),
        ("idle", "pass, no GPU"),
        ("timeout", "TIMEOUT"),
        ("", "not run"),
    ],
)
def test_a_roll_up_hides_no_failure_and_counts_only_what_was_measured(cases, said):
    special = {"known": {"outcome": "fail", "known": "nan"}, "idle": {"used_gpu": False}}
    results = [
        result(GPU, f"a.py::{n}", **special.get(case, {"outcome": case})) for n, case in enumerate(cases.split())
    ]
    assert roll_up(results).text == said


@pytest.mark.parametrize(("cells", "files"), [(1, 3), (3, 10), (7, 10), (50, 10), (50, 60)])
def test_only_commands_pass_80_columns(cells, files):
    text = shown(fleet(cells, files, 2, seed=3))
    assert max(len(line) for line in text.splitlines() if "rerun: " not in line) <= 80
    assert f"{cells} of {cells} cell" in text


def test_fifty_cells_get_a_line_each():
    text = shown(fleet(50, 4, seed=3))
    assert row(text, "  1  2") == ["1", "2", "3", "4", "torch", "runtime", "driver", "GPUs"]
    lines = [line.split() for line in text.splitlines() if ".60.13  " in line]
    assert len(lines) == 50
    assert lines[0] == ["+", "+", "+", "F", "2.3.1", "CUDA", "11.8", "525.60.13", "1"]
    assert lines[-1][:5] == ["k", "+", "+", "+", "2.5.1"]


def test_headings_show_what_was_observed():
    latest = cell(declared={"torch": "latest"}, torch="2.9.1+cu128")
    vague = cell(declared={"rocm": "6.2.4", "gpus": "1"}, rocm="6.2", unconfirmed=["rocm"])
    unseen = cell(declared={"rocm": "6.0.3", "gpus": "1"}, gpus=1, unconfirmed=["rocm"])
    assert [in_words(axes) for axes in observed_axes([latest, vague, unseen])] == [
        "torch 2.9.1, CPU, cu128 build, Python 3.11",
        "ROCm 6.2?, 1 GPU, Python 3.11",
        "ROCm ?, 1 GPU, Python 3.11",
    ]
    assert "rocm 6.2.4 is declared, but unconfirmed" in shown(run([vague], [result(vague, "a.py")]))


def test_no_two_headings_are_equal():
    cells = [cell(declared={"torch": "2.9.1"}, torch="2.9.1", cublas=version) for version in ("12.4.5", "12.8.4")]
    cells += [cell(torch="2.5.1", env={"FAST": "1"}), cell(torch="2.5.1"), cell("mine", torch="2.5.1")]
    headings = [in_words(axes) for axes in observed_axes(cells)]
    assert len(set(headings)) == 5
    assert headings[0].endswith("cublas 12.4.5")
    assert headings[2].endswith("$FAST 1")
    assert headings[4].startswith("mine, torch 2.5.1")


def test_a_new_failure_has_its_log_and_a_command_that_reruns_just_it(tmp_path):
    name = "repro/test_a.py::test[it's $HOME; *]"
    failure = result(NEW, name, "crash", "SIGSEGV", looks_like="nan")
    made = run([NEW], [failure], rerun=["-m", "my gpu.yaml"], known_issues=ISSUES)
    text = shown(store(made, tmp_path, logs={name: "noise\n" * 500 + "the last words"}), tmp_path)
    said = dict(line.strip().split(": ", 1) for line in text.splitlines() if line.startswith(("    log:", "    rerun")))
    assert shlex.split(said["rerun"]) == ["repromatrix", "run", name, "--cells", NEW.id, "-m", "my gpu.yaml"]
    assert Path(said["log"]).read_text().endswith("the last words")
    assert f"CRASH {name}" in text
    assert "| the last words" in text
    assert text.count("noise") < 20
    assert "Looks like nan" in text


def test_of_hundreds_of_failures_every_kind_is_shown():
    results = [result(NEW, f"a.py::test[{n}]", "fail", "common") for n in range(300)]
    text = shown(run([NEW], [*results, result(NEW, "z.py", "fail", "rare")]))
    assert text.count("rerun:") == 40
    assert "run z.py --cells" in text
    assert "And 261 more" in text


def test_cells_that_did_not_run(tmp_path):
    left_out = [not_run(f"other{n}", Absence.NOT_SELECTED) for n in range(30)]
    made = run([broken("old-driver", "CUDA error 803", gpus="1"), *left_out], [])
    text = shown(store(made, tmp_path, logs={"old-driver": "cuInit failed"}))
    assert "ERROR old-driver" in text
    assert "CUDA error 803\n    | cuInit failed" in text
    assert "30 cells not selected." in text
    assert "other1" not in text
    assert text.endswith("0 of 31 cells measured: 1 cell error, nothing was measured.")


def test_many_cells_that_did_not_run_are_grouped_by_reason():
    text = shown(run([not_run(f"cell{n}", "needs a GPU") for n in range(200)], []))
    assert text.startswith("Not run: 200 cells\n  needs a GPU\n    cell0, cell1, ")
    assert len(text.splitlines()) < 10


def test_an_id_is_a_heading_only_if_it_is_a_name():
    unnamed = cell(declared={"interpreter": "/opt/env/bin/python"}, torch="2.5.1")
    masked = replace(unnamed, declared={"interpreter": "<path>/python"})
    assert [in_words(axes) for axes in observed_axes([masked])] == ["torch 2.5.1, CPU, Python 3.11"]


def test_what_qualifies_a_pass_is_said():
    warned = cell(torch="2.9.1", cuda="12.8", warnings=["two copies of cuBLAS"])
    results = [result(warned, "a.py", used_gpu=False), result(warned, "b.py", not_reproduced="nan")]
    text = flowing(run([warned], [*results, result(warned, "c.py", "skip", "needs rocm")]))
    assert "a.py pass, no GPU" in text
    assert "Did not reproduce: b.py" in text
    assert "needs rocm: c.py" in text
    assert "two copies of cuBLAS" in text
    assert "fixed" not in text
    assert text.endswith("1 passed, 1 passed without the GPU, 1 skipped.")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_piped_output_is_plain_in_any_encoding(monkeypatch, encoding):
    failure = result(NEW, "é中.py", "fail", "\x1b]0;title\x07\x1b[31m[bold]red\udcff\u202e")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding=encoding))
    terminal.print_run(run([NEW], [failure]), Path("results"))
    printed = sys.stdout.buffer.getvalue()
    assert b"\x1b" not in printed
    assert rb"\x1b]0;title\x07[bold]red\udcff\u202e" in printed
    assert "é中.py".encode(encoding, "backslashreplace") in printed


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_at_a_terminal(monkeypatch, capsys, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    terminal.print_run(run([NEW], [result(NEW, "a.py", "fail")]), Path("results"))
    assert ("\x1b[31m" in capsys.readouterr().out) == coloured
