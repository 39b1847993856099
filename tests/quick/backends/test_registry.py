"""A new backend takes one file and one line in the registry."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from support import toy_backend

from repromatrix.backends import BACKENDS
from repromatrix.cli import invoke

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cells run only on Linux")

FAILS_IN_THE_TOY = "import os\nassert 'IN_TOY' not in os.environ, 'toys break'"
KNOWN_ISSUES = """
- id: toy-bug
  repro: repro/bug.py
  match: toys break
  where: backend=toy
"""


@pytest.fixture(autouse=True)
def _register_the_toy(monkeypatch):
    monkeypatch.setitem(BACKENDS, "toy", toy_backend.LOCATION)


@pytest.fixture(autouse=True)
def _in_a_project(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPROMATRIX_CACHE", str(tmp_path / "cache"))
    Path("repro").mkdir()
    Path("repro/bug.py").write_text(FAILS_IN_THE_TOY)
    Path("matrix.yaml").write_text(f"matrix: {{interpreter: '{sys.executable}'}}")


def test_a_registered_backend_runs_a_repro_and_a_known_issue_can_name_it(capsys):
    Path("known-issues.yaml").write_text(KNOWN_ISSUES)

    exit_code = invoke(["run", "--backend", "toy", "--format", "json"])

    report = json.loads(capsys.readouterr().out)
    (cell,) = report["cells"]
    (result,) = report["results"]
    assert cell["observed"]["backend"] == "toy"
    assert result["outcome"] == "fail"
    assert result["known"] == "toy-bug"
    assert exit_code == 0


def test_clean_asks_every_registered_backend(monkeypatch, tmp_path, capsys):
    # Keep `clean` away from this machine's own scratch folders and containers.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setitem(sys.modules, "docker", None)

    assert invoke(["clean"]) == 0

    lines = capsys.readouterr().out.splitlines()
    assert lines == [f"Freed 0.0 GB in {tmp_path / 'cache'}.", "Removed 3 broken toys."]
