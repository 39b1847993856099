"""repro/conftest.py, which stands in for repromatrix under plain pytest."""

import itertools
import runpy
import shutil
import subprocess
import sys
import textwrap

import pytest
from support.paths import REPOSITORY
from support.simulated.staging import plain_pytest_environ

from repromatrix.matrix.conditions.parse import parse_condition

CONFTEST = REPOSITORY / "repro" / "conftest.py"
why_unmet = runpy.run_path(str(CONFTEST))["why_unmet"]

STACKS = [
    {"python": "3.8.18", "gpus": "0"},
    {"python": "3.10.4", "torch": "2.10.0+cu128", "cuda": "12.8", "gpus": "2", "packages.numpy": "2.1"},
    {"python": "3.12.3", "torch": "2.5.1", "rocm": "6.2.4", "gpus": "1", "packages.numpy": "1.26.4"},
    {"python": "3.12.3", "torch": "2.6.0a0+git1", "gpus": "0"},
]
VALUES = {
    "python": ["3", "3.8", "3.10"],
    "torch": ["2", "2.1", "2.5", "2.5.1", "2.6.0", "2.10"],
    "cuda": ["11", "12.8", "13.0"],
    "rocm": ["6.2", "6.2.4", "7"],
    "gpus": ["0", "1", "2"],
    "packages.numpy": ["2", "1.26", "2.1.0"],
}
SIGNS = ["<", " >= "]


def every_term():
    terms = list(VALUES)
    for axis, values in VALUES.items():
        for sign, value in itertools.product(SIGNS, values):
            terms.append(axis + sign + value)
    return terms


def test_the_conftest_judges_conditions_as_the_matrix_does():
    disagreements = []
    for term, stack in itertools.product(every_term(), STACKS):
        is_met = why_unmet(term, stack.get) is None
        if is_met != parse_condition(term).holds(stack):
            disagreements.append((term, stack))
    assert disagreements == []


@pytest.mark.parametrize("term", ["driver!=535", "gpu=A100", "torch<=2.5", "gpus=1|2", "zluda"])
def test_a_term_that_the_conftest_cannot_judge_is_never_met(term):
    assert why_unmet(term, STACKS[1].get) == f"needs {term}, which only `repromatrix run` can judge"


def pytest_output(folder, files, **variables):
    """Write the files beside a copy of the conftest, and return what pytest prints there."""
    shutil.copy(CONFTEST, folder)
    for name, text in files.items():
        (folder / name).write_text(textwrap.dedent(text))
    return run_pytest(folder, **variables)


def run_pytest(folder, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "--strict-markers"]
    environ = plain_pytest_environ(variables)
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True).stdout


def test_needs_are_judged_before_the_import(tmp_path):
    with_comment = """\
        # repromatrix: needs python>=3, packages.absent
        import absent
    """
    with_marks = '''\
        import pytest

        TEXT = """
        # repromatrix: needs packages.only-in-a-string
        """

        @pytest.mark.needs("python>=3", packages=["pytest"])
        def test_met(): pass

        @pytest.mark.needs("python>=3", "python<3.1")
        def test_unmet(): assert False
    '''
    output = pytest_output(tmp_path, {"test_comment.py": with_comment, "test_marks.py": with_marks})
    assert "needs packages.absent\n" in output
    assert "needs python<3.1\n" in output
    assert "1 passed, 2 skipped" in output


def test_in_a_cell_the_conftest_judges_no_needs_and_gives_no_device(tmp_path):
    test = """\
        # repromatrix: needs rocm
        import pytest

        @pytest.mark.needs('gpus>=64')
        def test_it(request):
            with pytest.raises(pytest.FixtureLookupError):
                request.getfixturevalue('device')
    """
    assert "1 passed" in pytest_output(tmp_path, {"test_it.py": test}, REPROMATRIX_CELL="a-cell")


@pytest.mark.parametrize("own_conftest", ["conftest.py", "tests/conftest.py"])
def test_the_projects_own_conftest_is_not_shadowed(tmp_path, own_conftest):
    files = {
        own_conftest: "OURS = True",
        "repro/test_it.py": "def test_it(): pass",
        "tests/test_own.py": "from conftest import OURS\ndef test_own(): assert OURS",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(CONFTEST, tmp_path / "repro")
    assert "2 passed" in run_pytest(tmp_path)


def test_a_broken_driver_does_not_become_a_pass_on_the_cpu(tmp_path):
    torch = """\
        import warnings

        class cuda:
            has_warned = False

            def is_available():
                if not cuda.has_warned:  # torch warns only once
                    warnings.warn("CUDA initialization: Error 803")
                cuda.has_warned = True
    """
    tests = """\
        def test_one(device): pass
        def test_two(device): pass
    """
    output = pytest_output(tmp_path, {"torch.py": torch, "test_it.py": tests})
    assert "torch cannot use the GPU: CUDA initialization: Error 803" in output
    assert "2 errors" in output
