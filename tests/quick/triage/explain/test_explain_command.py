import json

import pytest
from support.planted_runs import grid, planted, store

from repromatrix.cli import invoke
from repromatrix.errors import ExitCode


@pytest.fixture
def results_folder(tmp_path):
    """A stored run that fails with driver 525."""
    cells = grid(torch=["2.8.0", "2.9.1", "2.10.0", "2.11.0"], driver=["525.60.13", "535.104.05", "550.54.14"])
    store(planted(cells, lambda stack: stack["driver"] == "525.60.13"), tmp_path)
    return tmp_path


def test_json_gives_its_format_and_the_axes(results_folder, capsys):
    assert invoke(["explain", "--results", str(results_folder), "--format", "json"]) == ExitCode.OK
    document = json.loads(capsys.readouterr().out)
    assert document["format"] == 1
    assert document["repros"][0]["axes"] == ["driver"]


def test_only_the_selected_cell_is_given_a_workaround(results_folder, capsys):
    assert invoke(["explain", str(results_folder), "--cells", "2.11.0-525.60.13-1"]) == ExitCode.OK
    _repro, _rule, *advice = capsys.readouterr().out.splitlines()
    assert advice == ["  workaround: 2.11.0-525.60.13-1 fails; 2.11.0-535.104.05-1 passes, with driver 535"]


def test_a_missing_results_folder_is_bad_input(tmp_path):
    assert invoke(["explain", "--results", str(tmp_path / "none")]) == ExitCode.BAD_INPUT
