"""The top-level conftest.py, which stands in for repromatrix under plain pytest."""

import itertools
import os
import runpy
import shutil
import subprocess
import sys

import pytest
from support.paths import REPOSITORY

from repromatrix.matrix.conditions.parse import parse_condition

CONFTEST = REPOSITORY / "conftest.py"
why_unmet = runpy.run_path(str(CONFTEST))["why_unmet"]

STACKS = [
    {"python": "3.8.18", "gpus": "0"},
    {"python": "3.10.4", "torch": "2.10.0+cu128", "cuda": "12.8", "gpus": "2", "packages.numpy": "2.1"},
    {"python": "3.12.3", "torch": "2.5.1", "rocm": "6.2.4", "gpus": "1", "packages.numpy": "1.26.4"},
    {"python": "3.12.3", "torch": "2.6.0a0+git1", "gpus": "0"},
]
VALUES = {
    "python": ["3", "3.8", "3.10", "3.8|3.12"],
    "torch": ["2", "2.1", "2.5", "2.5.1", "2.6.0", "2.10", "2.5 | 2.10"],
    "cuda": ["11", "12.8", "13.0"],
    "rocm": ["6.2", "6.2.4", "7"],
    "gpus": ["0", "1", "2", "1|2"],
    "packages.numpy": ["2", "1.26", "2.1.0"],
}


def test_it_agrees_with_the_language_of_the_matrix():
    signs = ["=", "!=", "<", "<=", ">", " >= "]
    terms = [*VALUES, *(axis + sign + value for axis in VALUES for sign in signs for value in VALUES[axis])]
    disagreements = [
        (term, stack)
        for term, stack in itertools.product(terms, STACKS)
        if (why_unmet(term, stack.get) is None) != parse_condition(term).holds(stack)
    ]
    assert disagreements == []


@pytest.mark.parametrize("term", ["driver!=535", "gpu=A100", "torch=nightly", "zluda"])
def test_what_it_cannot_judge_is_never_taken_as_met(term):
    assert why_unmet(term, STACKS[1].get) == f"needs {term}, which only `repromatrix run` can judge"


def run_pytest(folder, files, **variables):
    shutil.copy(CONFTEST, folder)
    for name, text in files.items():
        (folder / name).write_text(text)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("REPROMATRIX", "PYTEST"))}
    environment.update(variables, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "--strict-markers"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_needs_are_judged_before_the_import(tmp_path):
    files = {
        "test_comment.py": "# repromatrix: needs python>=3, packages.absent\nimport absent\n",
        "test_marks.py": '''import pytest
TEXT = """
# repromatrix: needs packages.only-in-a-string
"""
@pytest.mark.needs("python>=3", packages=["pytest"])
def test_met(): pass
@pytest.mark.needs("python>=3", "python<3.1")
def test_unmet(): assert False
''',
    }
    output = run_pytest(tmp_path, files)
    assert "needs packages.absent\n" in output and "needs python<3.1\n" in output
    assert "1 passed, 2 skipped" in output


def test_in_a_cell_it_stands_aside(tmp_path):
    test = "import pytest\n@pytest.mark.needs('gpus>=64')\ndef test_it(device): assert device == 'cuda'\n"
    files = {"torch.py": "raise SystemExit", "test_it.py": f"# repromatrix: needs rocm\n{test}"}
    assert "1 passed" in run_pytest(tmp_path, files, REPROMATRIX_CELL="a-cell", REPROMATRIX_DEVICE="cuda")


def test_a_broken_driver_does_not_become_a_pass_on_the_cpu(tmp_path):
    torch = """import warnings
class cuda:
    said = False
    def is_available():
        if not cuda.said:  # torch warns only once
            warnings.warn("CUDA initialization: Error 803")
        cuda.said = True
"""
    tests = "def test_one(device): pass\ndef test_two(device): pass\n"
    output = run_pytest(tmp_path, {"torch.py": torch, "test_it.py": tests})
    assert "torch cannot use the GPU: CUDA initialization: Error 803" in output and "2 errors" in output
