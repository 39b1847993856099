"""`shrink`, in real cells with simulated torch."""

import signal

import pytest

BURIED = """\
import json
import torch

history = [json.dumps(number) for number in range(3)]
is_old = torch.__version__ < "2.5"
print(len(history))
"""
CELLS = ("--bad=2.3.1", "--good=2.5.1")


@pytest.mark.parametrize(
    ("ending", "options"), [("assert not is_old, 'too old'", []), ("print(is_old)", ["--by=output"])]
)
def test_what_tells_the_cells_apart_is_left_and_the_input_is_untouched(project, ending, options):
    original = project.write("bug.py", f"# repromatrix: needs torch\n{BURIED}{ending}\n")
    project.call("shrink", "bug.py", *CELLS, *options, "-o", "out/small.py", expect=0)
    lines = (project.folder / "out/small.py").read_text().splitlines()
    assert lines == ["# repromatrix: needs torch", "import torch", "is_old = torch.__version__ < '2.5'", ending]
    assert BURIED in original.read_text()


@pytest.mark.parametrize(
    ("code", "output", "reason"),
    [
        ("print(1)", "small.py", "does not fail on torch2.3.1-cpu"),
        ("print(1 / 0)", "small.py", "does not pass on torch2.5.1-cpu"),
        ("import os\nos.rmdir(FOLDER) if os.path.exists(FOLDER) else os.mkdir(FOLDER) or 1 / 0", "small.py", "flaky"),
        ("print(1 / 0)", "./bug.py", "never overwrites"),
    ],
)
def test_what_cannot_be_shrunk_is_refused_with_the_reason(project, tmp_path, code, output, reason):
    project.write("bug.py", code.replace("FOLDER", repr(str(tmp_path / "turn"))))
    cells = CELLS[:1] if reason == "flaky" else CELLS
    assert reason in project.call("shrink", "bug.py", *cells, "-o", output, expect=2).stderr
    assert not (project.folder / "small.py").exists()


def test_ctrl_c_writes_the_best_so_far_even_of_a_file_outside_the_project(project, tmp_path):
    outside = tmp_path / "bug.py"
    outside.write_text(text := "".join(f"print({number})\n" for number in range(200)) + "print(1 / 0)\n")
    with project.start("shrink", outside, CELLS[0], "-o", "small.py") as process:
        gains = (line for line in process.stderr if line[0].isdigit() and "lines left" in line)
        next(gains), next(gains)  # a gain is announced just before it is kept
        process.send_signal(signal.SIGINT)
        summary, _ = process.communicate()
    assert process.returncode == 130
    assert "cut short" in summary
    assert 1 < len((project.folder / "small.py").read_text().splitlines()) < 201
    assert outside.read_text() == text
