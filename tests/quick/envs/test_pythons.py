import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from repromatrix.envs.pythons import RUNNING, find_python, installed_python
from repromatrix.errors import CellError, CellUnavailable


def find_nothing(*arguments):
    raise CellError("could not find Python")


UV_WITHOUT_PYTHONS = SimpleNamespace(run=find_nothing, environ={"UV_PYTHON_DOWNLOADS": "never"})


@pytest.fixture(autouse=True)
def pyenv(tmp_path, monkeypatch):
    """A pyenv with none of its Pythons selected."""
    for name in ("3.8.9", "3.8.18", "3.8.20t", "3.8.21-debug", "3.8.22-my-venv", "3.80.0"):
        (tmp_path / "versions" / name).mkdir(parents=True)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(("version", "folder"), [("3.8", "3.8.18"), ("3.8.9", "3.8.9")])
def test_pyenvs_newest_plain_release_is_found(pyenv, version, folder):
    python = installed_python(version, UV_WITHOUT_PYTHONS)
    assert Path(python) == pyenv / "versions" / folder / "bin/python3"


def test_the_running_python_is_found_outside_its_virtual_environment():
    python = installed_python(RUNNING, UV_WITHOUT_PYTHONS)
    assert Path(python).is_relative_to(Path(sys.base_prefix).resolve())


def test_a_python_that_is_missing_makes_the_cell_unavailable():
    with pytest.raises(CellUnavailable, match=r"needs Python 3\.9, which this host lacks"):
        find_python("3.9", UV_WITHOUT_PYTHONS)
