import textwrap
from pathlib import Path

import pytest

from repromatrix.cli import invoke
from repromatrix.matrix.file.load import load_matrix


@pytest.fixture(autouse=True)
def _in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def matrix_for(pyproject, *other_files):
    Path("pyproject.toml").write_text(textwrap.dedent(pyproject), encoding="utf-8")
    for name in other_files:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert invoke(["init", "--library"]) == 0
    return load_matrix(Path("matrix.yaml"), environ={})


@pytest.mark.parametrize(
    ("python", "dependencies", "cells"),
    [
        (">=3.9,<3.13", '"numpy", "Torch>=2.1"', ["torch2.1.0-py3.9-cpu", "torch-latest-py3.12-cpu"]),
        (">=3.12", '"torch>=2.0,<2.6"', ["torch2.2.0-py3.12-cpu", "torch2.5.1-py3.13-cpu"]),
        ("==3.11.*", '"torch==2.5.1"', ["torch2.5.1-py3.11-cpu"]),
        (">=3.10.2,<3.12", '"torchvision>=0.20"', ["torch2.0.1-py3.10-cpu", "torch-latest-py3.11-cpu"]),
        (
            ">=3.10,<3.13",
            """"torch>=2.3; sys_platform != 'darwin'", "torch<2.3; sys_platform == 'darwin'" """,
            ["torch2.3.0-py3.10-cpu", "torch-latest-py3.12-cpu"],
        ),
    ],
)
def test_the_cells_are_the_ends_of_what_the_library_admits(python, dependencies, cells):
    matrix = matrix_for(f'\ufeff[project]\nrequires-python = "{python}"\ndependencies = [{dependencies}]')
    assert [cell.id for cell in matrix.cells] == cells


@pytest.mark.parametrize(
    ("pyproject", "files", "install"),
    [
        ("[project.optional-dependencies]\ndev = []\ntests = []", [], [".[tests]"]),
        (
            '[dependency-groups]\nBase = ["a>=1,<2"]\ntest = ["b", {include-group = "base"}]',
            [],
            [".", "b", "a>=1,<2"],
        ),
        ("", ["requirements-dev.txt", "tests/requirements.txt"], [".", "-r tests/requirements.txt"]),
        ("", [], ["."]),
    ],
)
def test_the_tests_requirements_are_installed(pyproject, files, install):
    assert list(matrix_for(pyproject, *files).settings.install) == install


@pytest.mark.parametrize(
    ("pyproject", "tests"),
    [
        ('[tool.pytest.ini_options]\ntestpaths = ["src/*/checks", "gone"]', ["src/a/checks"]),
        ('[tool.pytest]\ntestpaths = ["."]', ["."]),
        ("", ["test"]),
    ],
)
def test_the_tests_are_found_and_no_repro_is_written(pyproject, tests):
    settings = matrix_for(pyproject, "src/a/checks/test_a.py", "test/test_b.py").settings
    assert list(settings.tests) == tests
    assert settings.repros == ()
    assert not Path("repro").exists()
    assert not Path("conftest.py").exists()


@pytest.mark.parametrize(
    ("pyproject", "cause"),
    [
        (None, "has neither"),
        ("[project", "pyproject.toml: This cannot be read"),
        ('[project]\ndependencies = ["torch >= two"]', "torch >= two"),
        ('[project]\ndependencies = ["torch>=99"]', "no known release"),
        ('[dependency-groups]\ntest = [{include-group = "test"}]', "packaging standards"),
    ],
)
def test_a_bad_project_gets_a_message_and_no_file(capsys, pyproject, cause):
    if pyproject:
        Path("pyproject.toml").write_text(pyproject)
    assert invoke(["init", "--library"]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("matrix.yaml").exists()


def test_plain_init_in_a_library_points_to_the_flag(capsys):
    Path("pyproject.toml").touch()
    assert invoke(["init"]) == 0
    assert "init --library" in capsys.readouterr().out
    assert not Path("conftest.py").exists()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("setup.py", 'setup(python_requires=">=3.11.0", install_requires=["numpy", other, "torch>=2.6.0"])'),
        ("setup.cfg", "[options]\npython_requires = >=3.11\ninstall_requires =\n  numpy\n  torch>=2.6  # for x"),
    ],
)
def test_bounds_that_setuptools_files_spell_out_are_read(file, text):
    Path(file).write_text(text)
    assert matrix_for("").cells[0].id == "torch2.6.0-py3.11-cpu"
    assert "write yours" not in Path("matrix.yaml").read_text()


def test_bounds_that_cannot_be_read_are_asked_for():
    Path("setup.py").write_text("setup(python_requires=PYTHONS, install_requires=read('requirements.txt'))")
    matrix_for("")
    assert "no lower bound on torch or Python was found" in Path("matrix.yaml").read_text()
