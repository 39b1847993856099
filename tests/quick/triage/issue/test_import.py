import io
import json
import sys
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.paths import SAMPLES_FOLDER

from repromatrix.cli import invoke
from repromatrix.matrix.file.load import load_matrix
from repromatrix.stack.builds import why_no_build
from repromatrix.triage.issue.paste import MAX_BYTES, text_of
from repromatrix.triage.issue.reported import read_stacks
from repromatrix.triage.issue.reported_matrix import matrix_for

SAMPLES = sorted((SAMPLES_FOLDER / "reports").glob("*.txt"))
REPORT = (
    "PyTorch version: 2.5.1+cu121\nPython version: 3.10.4\nGPU 0: Tesla T4\nGPU 1: Tesla T4\nDriver Version: 535.54"
)
TWO_REPORTS = f"{REPORT}\n\nand on my laptop:\n\nPyTorch version: 2.6.0+cpu"


class Imported(NamedTuple):
    exit_code: int
    output: str
    errors: str


@pytest.fixture
def run_import(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        exit_code = invoke(["import", *arguments])
        captured = capsys.readouterr()
        return Imported(exit_code, captured.out, captured.err)

    return run


def load(text, folder):
    path = folder / "loaded.yaml"
    path.write_text(text, encoding="utf-8")
    return load_matrix(path, environ={})


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_sample_gives_cells_that_can_be_installed_and_one_for_the_cpu(sample, run_import, tmp_path):
    imported = run_import("", str(sample))
    cells = load(imported.output, tmp_path).cells
    assert imported.exit_code == 0
    assert len(cells) > 2
    assert any(not cell.gpus for cell in cells)
    for cell in cells:
        assert why_no_build(cell) is None


def test_the_reporters_cell_comes_first_and_each_neighbour_moves_one_axis(run_import, tmp_path):
    imported = run_import(REPORT.replace("cu121", "cu118"))
    cells = load(imported.output, tmp_path).cells
    reported, anywhere, cpu, *neighbours = [cell.declared for cell in cells]
    assert cpu == {"torch": "2.5.1", "python": "3.10"}
    assert anywhere == {**cpu, "cuda": "11.8", "gpus": "2"}
    assert reported == {**anywhere, "driver": "535", "gpu": "T4"}
    moves = [dict(neighbour.items() - anywhere.items()) for neighbour in neighbours]
    assert moves == [{"gpus": "1"}, {"torch": "2.4.1"}, {"torch": "2.6.0"}, {"cuda": "12.1"}, {"python": "3.11"}]


@pytest.mark.parametrize(
    ("torch", "cuda", "cause", "nearest"),
    [
        ("2.5.0a0+e000cf0ad9.nv24.10", "12.6", "NGC image 24.10", "torch 2.5.0 and CUDA 12.4"),
        ("2.4.0.dev20240401+cu121", "12.1", "nightly", "torch 2.4.0 and CUDA 12.1"),
        ("2.1.2.post301", "12.0", "someone other than PyTorch", "torch 2.1.2 and CUDA 12.1"),
        ("1.12.1", "11.4", "not published for CUDA 11.4", "torch 1.12.1 and CUDA 11.3"),
        ("2.3.7", "12.1", "there is no torch 2.3.7", "torch 2.3.1 and CUDA 12.1"),
    ],
)
def test_a_build_that_cannot_be_installed_names_the_nearest(run_import, torch, cuda, cause, nearest):
    imported = run_import(f"PyTorch version: {torch}\nCUDA used to build PyTorch: {cuda}", "--format", "json")
    assert imported.exit_code == 0
    assert json.loads(imported.output)["torch"] == torch
    assert cause in imported.errors
    assert f"The nearest that can is {nearest}." in imported.errors


def test_output_gets_what_would_be_printed_and_is_never_overwritten(run_import, tmp_path):
    path = tmp_path / "new" / "m.yaml"
    printed = run_import(REPORT).output

    first = run_import(REPORT, "-o", "new/m.yaml")
    assert first.exit_code == 0
    assert first.output == ""
    assert path.read_text() == printed

    second = run_import(REPORT.replace("2.5.1", "2.4.1"), "-o", "new/m.yaml")
    assert second.exit_code == 2
    assert "overwrites nothing" in second.errors
    assert path.read_text() == printed


@pytest.mark.parametrize("pick", [[], ["--pick", "3"]], ids=["no pick", "a pick too high"])
def test_import_asks_which_of_two_stacks_and_writes_nothing(run_import, tmp_path, pick):
    imported = run_import(TWO_REPORTS, "-o", "m.yaml", *pick)
    assert imported.exit_code == 2
    assert imported.output == ""
    assert "--pick 2  torch 2.6.0+cpu" in imported.errors
    assert not (tmp_path / "m.yaml").exists()


def test_a_picked_stack_takes_nothing_from_the_other(run_import):
    imported = run_import(TWO_REPORTS, "--pick", "2", "--format", "json")
    assert json.loads(imported.output)["driver"] is None


def test_verbose_says_what_was_recognised_and_why_it_was_chosen(run_import):
    log = run_import(TWO_REPORTS, "--pick", "2", "-v").errors
    assert "recognised: torch '2.6.0+cpu' (label)" in log
    assert "chose stack 2 of 2, as --pick asks" in log


@pytest.mark.parametrize(
    ("text", "arguments", "advice"),
    [
        ("it crashes", [], "collect_env"),
        ("", ["absent.txt"], "No such file"),
        ("", ["."], "directory"),
        ("x" * (MAX_BYTES + 1), [], "over 8 MB"),
    ],
    ids=["no environment", "no file", "a folder", "too long"],
)
def test_bad_input_is_refused_with_advice(run_import, text, arguments, advice):
    imported = run_import(text, *arguments)
    assert imported.exit_code == 2
    assert imported.output == ""
    assert advice in imported.errors


def test_a_gpus_name_cannot_add_anything_to_the_matrix(run_import, tmp_path):
    name = 'NVIDIA A100 "}] ${HOME} \x1b]0;title\x07 install: [x]\u2028network: true'
    output = run_import(REPORT.replace("Tesla T4", name)).output
    matrix = load(output, tmp_path)
    assert all(line.isprintable() for line in output.split("\n"))
    assert matrix.cells[0].declared["gpu"] == "A100"
    assert matrix.settings.network is False


DAMAGE = ["", *"0123456789.:+|\n #'\"\\", "\u0663", "\u017f", "\x00", "rocm", "cu", "GPU 1: ", "N/A", "a0", "00"]


@st.composite
def damaged_reports(draw):
    """The start of a sample, with up to a sixth of the characters of its numbers replaced."""
    sample = draw(st.sampled_from(SAMPLES))
    characters = list(text_of(sample.read_bytes())[:900])
    places = [place for place, character in enumerate(characters) if character in "0123456789.+"]
    for _ in range(len(places) // 6):
        characters[draw(st.sampled_from(places))] = draw(st.sampled_from(DAMAGE))
    return "".join(characters)


def test_a_damaged_report_is_refused_or_gives_a_matrix_that_loads(tmp_path):
    loaded = []

    @settings(max_examples=150)
    @given(damaged_reports())
    def check(text):
        for stack in read_stacks(text):
            assert load(matrix_for(stack).text, tmp_path).cells
            loaded.append(stack)

    check()
    assert len(loaded) > 100  # so that the test cannot pass by refusing everything
