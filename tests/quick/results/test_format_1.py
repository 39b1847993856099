"""A real run as format 1 stored it. Every later version must open it whole: never regenerate it."""

import json

import pytest
from support.paths import SAMPLES_FOLDER

from repromatrix.cli import invoke
from repromatrix.results.store import find_run, read_log, read_source

STORED = SAMPLES_FOLDER / "format-1"


def test_it_opens_whole():
    run = find_run(STORED)
    assert run.finished and run.exit_code() == 1
    assert [(cell.id, cell.status, cell.observed.get("torch"), cell.reason) for cell in run.cells] == [
        ("torch2.5.1-cpu", "ran", "2.5.1+cu124", None),
        ("torch2.5.1-cu124", "not-run", None, "needs an NVIDIA GPU, this host has none"),
    ]
    results = {result.repro.removeprefix("repro/"): result for result in run.results}
    assert {name: (result.outcome, result.known) for name, result in results.items()} == {
        "default_device.py": ("fail", "default-device-context"),
        "view_hook_segfault.py": ("crash", None),
        "test_small.py::test_sum": ("pass", None),
        "test_small.py::test_two_gpus": ("skip", None),
    }
    crash = results["view_hook_segfault.py"]
    assert crash.message == "SIGSEGV" and "in register_hook" in read_log(run, crash.log)
    assert "grid.register_hook" in read_source(run, crash.source)
    assert run.header.known_issues["default-device-context"]["link"].endswith("/131328")


@pytest.mark.parametrize("output_format", ["table", "markdown", "json", "junit", "csv"])
def test_it_is_reported_in_every_format(output_format, capsys):
    assert invoke(["report", "--results", str(STORED), "--format", output_format]) == 0
    assert "view_hook_segfault" in capsys.readouterr().out.replace("\\", "")


def test_it_merges(tmp_path, capsys):
    assert invoke(["merge", str(STORED), "--results", str(tmp_path), "--format", "json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["results"]) == 4
