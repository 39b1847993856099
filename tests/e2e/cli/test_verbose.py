"""`-v` logs decisions and commands to standard error, without secrets, and changes nothing else."""

import sys

import pytest

from repromatrix.cli import COMMANDS, invoke

TOKEN = "made-up-t0ken"
PASSWORD = "made-up-passw0rd"
TESTS = """
import os, pytest
@pytest.mark.parametrize("token", [os.environ["TOKEN"]])
def test_it(token): pass
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_it(command, capsys):
    assert invoke([command, "-v", "--help"]) == 0
    assert f"repromatrix {command}, version" in capsys.readouterr().err


def test_a_run_logs_its_decisions_and_commands_but_no_secret(cold_project, index):
    index.add_torch("2.5.1")
    index_with_login = index.environ["UV_DEFAULT_INDEX"].replace("://", f"://someone:{PASSWORD}@")
    cold_project.write("matrix.yaml", "passenv: [TOKEN]\nmatrix: [{torch: 2.5.1}, {torch: 2.3.1, cuda: 12.4}]")
    cold_project.write("repro/test_it.py", TESTS)

    log = cold_project.call("run", "-v", TOKEN=TOKEN, UV_DEFAULT_INDEX=index_with_login, expect=0).stderr

    assert "[torch2.3.1-cu124] cannot run here: torch 2.3.1 has no CUDA 12.4 build" in log
    assert "[torch2.5.1-cpu] can run in local, with Python" in log
    assert "uv pip install" in log
    assert "entry.py supervise" in log
    assert "repro/test_it.py::test_it[***]: pass" in log
    assert TOKEN not in log
    assert PASSWORD not in log


def test_it_leaves_standard_output_as_it_is(project):
    project.write("matrix.yaml", "matrix: {torch: 2.3.1, cuda: 12.4}")
    quiet = project.call("plan", expect=0)
    verbose = project.call("-v", "plan", expect=0)
    assert verbose.stdout == quiet.stdout
    assert verbose.stderr and not quiet.stderr


def test_without_it_nox_prints_no_log(project):
    """nox sets the root logger to show every library's debug messages."""
    project.write("noxfile.py", "import repromatrix.sessions\nrepromatrix.sessions.register()")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1}")
    project.write("repro/fine.py", "import torch")
    done = project.call("-v", "-s", "matrix", program=(sys.executable, "-m", "nox"), expect=0)
    assert "can run in local" not in done.stderr
    assert "cells in matrix.yaml" not in done.stderr  # logged as the noxfile is imported, before any command


def test_nox_prints_no_log_of_the_libraries_that_decode_a_matrix_and_read_an_index(cold_project, index):
    index.add_torch("2.5.1")
    cold_project.write("noxfile.py", "import repromatrix.sessions\nrepromatrix.sessions.register()")
    cold_project.write("repro/fine.py", "import torch")
    (cold_project.folder / "matrix.yaml").write_text("matrix: {torch: 2.5.1}", encoding="utf-16")

    nox = (sys.executable, "-m", "nox")
    done = cold_project.call("-s", "matrix", program=nox, REPROMATRIX_TORCH_INDEX=index.url, expect=0)

    assert "charset_normalizer" not in done.stderr
    assert "urllib3" not in done.stderr
