import io
import json
import random
import sys

import pytest
from support.paths import SAMPLES_FOLDER

from repromatrix.cli import invoke
from repromatrix.matrix.file.load import load_matrix
from repromatrix.stack.builds import why_no_build
from repromatrix.triage.issue.paste import MAX_BYTES, decode
from repromatrix.triage.issue.reported import read_environments
from repromatrix.triage.issue.reported_matrix import matrix_text

SAMPLES = sorted((SAMPLES_FOLDER / "reports").glob("*.txt"))
REPORT = (
    "PyTorch version: 2.5.1+cu121\nPython version: 3.10.4\nGPU 0: Tesla T4\nGPU 1: Tesla T4\nDriver Version: 535.54"
)


@pytest.fixture
def imported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return invoke(["import", *arguments]), *capsys.readouterr()

    return run


def cells_of(text, folder):
    (folder / "loaded.yaml").write_text(text, encoding="utf-8")
    return load_matrix(folder / "loaded.yaml", environ={}).cells


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_sample_gives_cells_that_can_be_installed_and_one_for_the_cpu(sample, imported, tmp_path):
    code, out, _ = imported("", str(sample))
    cells = cells_of(out, tmp_path)
    assert code == 0 and len(cells) > 2
    assert any(not cell.gpus for cell in cells)
    assert [why_no_build(cell) for cell in cells] == [None] * len(cells)


def test_the_reporters_cell_comes_first_and_each_neighbour_moves_one_axis(imported, tmp_path):
    reported, anywhere, cpu, *others = (
        cell.declared for cell in cells_of(imported(REPORT.replace("cu121", "cu118"))[1], tmp_path)
    )
    assert cpu == {"torch": "2.5.1", "python": "3.10"}
    assert anywhere == {**cpu, "cuda": "11.8", "gpus": "2"}
    assert reported == {**anywhere, "driver": "535", "gpu": "T4"}
    assert [dict(one.items() - anywhere.items()) for one in others] == [
        {"gpus": "1"},
        {"torch": "2.4.1"},
        {"torch": "2.6.0"},
        {"cuda": "12.1"},
        {"python": "3.11"},
    ]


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
def test_a_build_that_cannot_be_installed_names_the_nearest(imported, torch, cuda, cause, nearest):
    code, out, err = imported(f"PyTorch version: {torch}\nCUDA used to build PyTorch: {cuda}", "--format", "json")
    assert (code, json.loads(out)["torch"]) == (0, torch)
    assert cause in err and f"The nearest that can is {nearest}." in err


def test_output_overwrites_nothing(imported, tmp_path):
    assert imported(REPORT, "-o", "new/m.yaml")[:2] == (0, "")
    written = (tmp_path / "new" / "m.yaml").read_text()
    assert written == imported(REPORT)[1]
    code, _, err = imported(REPORT.replace("2.5.1", "2.4.1"), "-o", "new/m.yaml")
    assert code == 2 and "overwrites nothing" in err
    assert (tmp_path / "new" / "m.yaml").read_text() == written


def test_it_asks_which_of_two(imported, tmp_path):
    both = f"{REPORT}\n\nand on my laptop:\n\nPyTorch version: 2.6.0+cpu"
    for pick in ([], ["--pick", "3"]):
        code, out, err = imported(both, "-o", "m.yaml", *pick)
        assert (code, out) == (2, "") and "--pick 2  torch 2.6.0+cpu" in err
    assert not (tmp_path / "m.yaml").exists()
    assert json.loads(imported(both, "--pick", "2", "--format", "json")[1])["driver"] is None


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
def test_bad_input(imported, text, arguments, advice):
    code, out, err = imported(text, *arguments)
    assert (code, out) == (2, "") and advice in err


def test_pasted_text_stays_text(imported, tmp_path):
    name = 'NVIDIA A100 "}] ${HOME} \x1b]0;title\x07 install: [x]\u2028network: true'
    _, out, _ = imported(REPORT.replace("Tesla T4", name))
    assert all(line.isprintable() for line in out.split("\n"))
    assert cells_of(out, tmp_path)[0].declared["gpu"] == "A100"
    assert load_matrix(tmp_path / "loaded.yaml", environ={}).settings.network is False


def test_a_damaged_report_is_refused_or_gives_a_matrix_that_loads(tmp_path):
    chance = random.Random(0)
    pieces = [*"0123456789.:+|\n #'\"\\", "\u0663", "\u017f", "\x00", "rocm", "cu", "GPU 1: ", "N/A", "a0", "00"]
    texts = [decode(sample.read_bytes())[:900] for sample in SAMPLES]
    loaded = 0
    for _ in range(150):
        letters = list(chance.choice(texts))
        numbers = [place for place, letter in enumerate(letters) if letter in "0123456789.+"]
        for place in chance.sample(numbers, len(numbers) // 6):
            letters[place] = chance.choice(["", *pieces])
        for report in read_environments("".join(letters)):
            loaded += bool(cells_of(matrix_text(report)[0], tmp_path))
    assert loaded > 100
