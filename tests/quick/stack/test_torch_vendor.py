import sys
import threading

import pytest
from support.simulated.hosts import A10, MI250, RAPHAEL, StandInHost

from repromatrix.cli.options import blocks_for
from repromatrix.run.inputs import read_inputs
from repromatrix.run.planner import Planner
from repromatrix.run.tools import make_tools
from repromatrix.stack.torch_vendor import gpus_for_interpreter

VERSION_FILES = {
    "rocm": "hip = '6.4.43482'\ncuda = None",
    "cuda": "hip = None\ncuda = '12.8'",
    "cpu": "hip = None\ncuda = None",
    "broken": "raise ImportError",
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return StandInHost(tmp_path / "host", monkeypatch)


def python_with(build, folder):
    """Return an interpreter whose simulated torch is of this build."""
    package = folder / build / "torch"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("print('loading', end='')")
    (package / "version.py").write_text(VERSION_FILES[build])
    python = package.with_name("python")
    python.write_text(f'#!/bin/sh\nPYTHONPATH={package.parent} exec {sys.executable} -S "$@"\n')
    python.chmod(0o755)
    return str(python)


@pytest.mark.parametrize(("build", "gpus"), [("rocm", 2), ("cuda", 1), ("cpu", 1), ("broken", 1)])
def test_on_a_host_of_both_vendors_the_torch_decides(machine, tmp_path, build, gpus):
    host = machine.nvidia(A10).amd(MI250, MI250).detect()
    assert gpus_for_interpreter(python_with(build, tmp_path), host) == gpus


def test_an_integrated_gpu_makes_a_gpu_cell_only_of_a_rocm_torch(machine, tmp_path, monkeypatch):
    host = machine.amd(RAPHAEL).detect()
    monkeypatch.setattr("repromatrix.stack.host.detect_host", lambda: host)
    pythons = [python_with(build, tmp_path) for build in ("rocm", "cuda", "cpu")]
    assert [block.get("gpus") for block in blocks_for([], pythons)] == ["1", None, None]


@pytest.mark.parametrize(("build", "vendor"), [("rocm", "amd"), ("cuda", "nvidia")])
def test_a_cell_is_offered_the_cards_of_its_interpreters_torch(machine, tmp_path, build, vendor):
    inputs = read_inputs(None, {}, blocks=[{"interpreter": python_with(build, tmp_path), "gpus": "1"}], repros=[])
    planner = Planner(inputs.settings, make_tools(inputs, threading.Event()))
    planner.host = machine.nvidia(A10).amd(MI250).detect()
    [cell] = inputs.matrix.cells
    assert [gpu.vendor for gpu in planner.gpus_for(cell)] == [vendor]
