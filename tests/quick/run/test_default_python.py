"""The Python of a cell that names none is one that its torch.compile runs on."""

import contextlib
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from repromatrix.backends.docker.backend import DockerBackend
from repromatrix.backends.local import backend as local_backend
from repromatrix.errors import CellUnavailable
from repromatrix.matrix.normalise import make_cell
from repromatrix.run import planner
from repromatrix.run.cell import provision
from repromatrix.run.inputs import read_inputs
from repromatrix.run.tools import make_tools


@pytest.fixture
def place(tmp_path, monkeypatch):
    """A function that places a cell on a host with those Pythons, of which the first is running."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPROMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("REPROMATRIX_TORCH_INDEX", "none")
    (tmp_path / "matrix.yaml").write_text("matrix: {torch: 2.5.1}")
    inputs = read_inputs(None, {}, blocks=None, needs_repros=False)

    def place(declared, installed, downloads="automatic", backend="local"):
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", downloads)
        monkeypatch.setattr(planner, "RUNNING", installed[0])
        paths = {version: f"python{version}" for version in installed}
        for module in (planner, local_backend):
            monkeypatch.setattr(module, "installed_python", lambda version, _uv: paths.get(version))
        tools = make_tools(inputs, threading.Event())
        return planner.Planner(inputs.settings, tools).place(make_cell(declared), backend)

    return place


@pytest.mark.parametrize(
    ("declared", "installed", "downloads", "chosen", "to_fetch"),
    [
        ({"torch": "2.3.1"}, ["3.12", "3.10"], "automatic", "3.10", None),
        ({"torch": "2.3.1"}, ["3.12"], "automatic", "3.12", "3.11"),
        ({"torch": "2.3.1"}, ["3.12"], "never", "3.12", None),
        ({"torch": "2.3.1"}, ["3.13"], "automatic", "3.11", None),
        ({"torch": "2.3.1", "python": "3.12"}, ["3.12", "3.11"], "automatic", "3.12", None),
        ({"torch": "2.4.1"}, ["3.12", "3.11"], "automatic", "3.12", None),
        ({"torch": "2.5"}, ["3.13", "3.11", "3.12"], "never", "3.12", None),
        ({"torch": "2.9.1"}, ["3.14"], "automatic", "3.14", "3.13"),
    ],
)
def test_the_default_python_can_compile(place, declared, installed, downloads, chosen, to_fetch):
    placement = place(declared, installed, downloads)
    assert (placement.python_version, placement.better_python) == (chosen, to_fetch)


def test_an_engine_with_no_base_image_takes_a_python_that_the_host_has(place, monkeypatch):
    monkeypatch.setattr(DockerBackend, "has_python", lambda *_: False)
    placement = place({"torch": "2.5.1"}, ["3.13"], backend="docker")
    assert (placement.python_version, placement.better_python) == ("3.13", "3.12")


@pytest.mark.parametrize(("can_download", "used"), [(True, "3.11"), (False, "3.12")])
def test_a_python_that_cannot_be_downloaded_gives_way_to_the_installed_one(place, monkeypatch, can_download, used):
    def find_python(version, _uv):
        if not can_download:
            raise CellUnavailable(f"no {version}")

    monkeypatch.setattr(provision, "find_python", find_python)
    backend = SimpleNamespace(prepare=lambda _cell, version, *_: f"runtime {version}")
    placement = replace(place({"torch": "2.3.1"}, ["3.12"]), backend=backend)
    said = []

    prepared = provision.Provisioner(None, None, None)._prepare(None, placement, contextlib.ExitStack(), said.append)

    assert prepared == (f"runtime {used}", used)
    assert bool(said) != can_download


def test_a_python_that_is_too_old_for_a_cell_is_refused_in_the_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "matrix.yaml").write_text("matrix: {python: 3.7}")
    inputs = read_inputs(None, {}, blocks=None, needs_repros=False)
    record = planner.Planner(inputs.settings, make_tools(inputs, threading.Event())).record(
        make_cell({"python": "3.7"})
    )
    assert record.reason == "a cell needs Python 3.8 or newer, and this one asks for 3.7"
